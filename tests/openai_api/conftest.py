from functools import partial

import openai
import pytest


@pytest.fixture
def sdk(site, member):
    with openai.OpenAI(base_url=f"{site.url}/v1", api_key=member.key) as client:
        yield client


@pytest.fixture
def create(sdk, clerk):
    return partial(sdk.chat.completions.create, model=clerk["code"])


@pytest.fixture
def turns(site, clerk):
    """The ids of the sessions of `clerk`'s turns that were run, oldest first."""
    query = """
        SELECT session_id FROM turns_turn turn JOIN turns_session session ON session.id = session_id
        WHERE agent_id = %s AND key_id IS NOT NULL ORDER BY turn.created_at
    """
    return lambda: [session_id for (session_id,) in site.sql(query, [clerk["id"]])]
