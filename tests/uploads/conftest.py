import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.agents.models import Agent
from apps.providers.models import ModelCard
from apps.skills.actions import synchronise
from apps.turns import actions
from apps.turns.prompt import Prompt
from apps.uploads import actions as uploads
from tests.turns.conftest import session, work  # noqa: F401


@pytest.fixture
def card(session, model):  # noqa: F811
    """`card("openai", context_tokens=…)` gives the session's agent that model."""

    def use(provider="anthropic", **fields):
        Agent.objects.update(model=ModelCard.objects.create(**model.fields(provider, **fields)))
        session.refresh_from_db()

    synchronise()
    use()
    model.respond(lambda request: "NOTES" if "<transcript>" in request.text else "Done.")
    return use


@pytest.fixture
def send(session, card, work):  # noqa: F811
    """`send("Read it.", {"a.txt": b"…"})` takes a whole turn."""

    def take_turn(text, files=None, *, to=session):
        read = tuple(uploads.read(content, name, user_id=to.user_id) for name, content in (files or {}).items())
        turn = work(actions.accept_turn(to, Prompt(text, files=read)))
        assert turn.status == "succeeded", to.events.latest("seq").body
        return turn

    return take_turn


@pytest.fixture
def upload(session, client):  # noqa: F811
    client.force_login(session.user)
    return lambda name, content: client.post("/api/attachment", {"file": SimpleUploadedFile(name, content)})
