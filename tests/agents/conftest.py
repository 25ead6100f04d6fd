import pytest

from tests.agents.fixtures import api, operator, sample, start  # noqa: F401


@pytest.fixture
def admin(client, operator):  # noqa: F811
    client.force_login(operator)
    return client
