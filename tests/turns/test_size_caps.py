"""No user can fill the database through the chat, whatever becomes of their calls."""

from dataclasses import replace

import pytest

from apps.core.errors import Overloaded
from apps.turns import actions, size_caps
from apps.turns.forks import fork_session
from apps.turns.models import Session, Turn
from apps.turns.prompt import Prompt

LONG = "x" * 4000


@pytest.fixture(autouse=True)
def small_caps(monkeypatch):
    for name in ("MESSAGES", "DIRECT_CALLS", "FORKS"):
        monkeypatch.setattr(size_caps, name, replace(getattr(size_caps, name), per_hour=10_000))


@pytest.mark.parametrize("body", [{"message": LONG}, {"call": {"tool": "no_such_tool", "arguments": {"text": LONG}}}])
def test_long_turns_are_refused_past_their_users_cap_and_nothing_else_is(session, api_as, make_user, body):
    def post(session, body, action="turn"):
        return api_as(session.user).post(f"/api/session/{session.pk}/{action}", body, format="json")

    first, second, third = (post(session, body) for _ in range(3))
    assert (first.status_code, second.status_code, third.status_code, Turn.objects.count()) == (202, 202, 429, 2)
    assert 0 < int(third.headers["Retry-After"]) <= 3600
    actions.cancel_session(session)
    assert post(session, second.json(), "retry").status_code == 429
    assert post(session, {"message": "Short"}).status_code == 202
    theirs = actions.start_session(Session(user=make_user(is_operator=True), agent=session.agent))
    assert post(theirs, body).status_code == 202


def test_a_session_of_any_size_can_be_forked_but_not_without_end(session, work):
    for _ in range(2):
        work(actions.accept_turn(session, Prompt(LONG)))
    assert fork_session(session).history().count() == 2
    with pytest.raises(Overloaded, match="Your forks may copy"):
        fork_session(session)
    assert Session.objects.count() == 2
