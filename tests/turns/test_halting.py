"""A pause, or the end of a user's access, stops their turns at once and lets no new one in."""

import pytest
from django.core.exceptions import PermissionDenied
from django.db import transaction

from apps.accounts.models import User
from apps.agents.models import Agent
from apps.approvals.models import Approval
from apps.chat.viewers import Dismissed, Viewer, Watch, review
from apps.core import loop
from apps.core.errors import Conflict
from apps.pauses import actions as pauses
from apps.pauses.models import Pause
from apps.policies.models import Policy
from apps.servers.models import McpServer
from apps.turns import actions, halts
from apps.turns.engine import worker
from apps.turns.models import Session, Turn
from apps.turns.prompt import Prompt
from tests.conversations import assert_well_formed
from tests.locks import waiting_for_a_lock
from tests.scripted_model import hold, text


def pause(**target):
    return pauses.pause(Pause(reason="Audit at 5%.", **target), actor=None)


def deactivate(user):
    stored = User.objects.get(pk=user.pk)
    stored.is_active = False
    stored.save()


def result_of(turn):
    return turn.session.events.filter(turn_id=turn.pk).latest("seq").body


def another(session, **changes):
    return actions.start_session(Session(**{"user": session.user, "agent": session.agent} | changes))


def test_a_pause_stops_running_queued_and_waiting_turns_with_its_reason(session, model, say):
    Policy.objects.create(effect="APPROVAL", tool_name="pay")
    waiting = say(another(session), call={"tool": "bank__pay", "arguments": {"amount": 1}})
    model.reply(text("So far", talking := hold()))
    running, queued = (actions.accept_turn(session, Prompt(words)) for words in ("One", "Two"))
    working = loop.submit(worker.work_on(session.pk, running.pk))
    talking.wait()
    pause()
    for turn in (waiting, running, queued):
        result = result_of(turn)
        assert (result["status"], result["halted"]) == ("cancelled", True)
        assert result["error"] == "Everything is paused. Audit at 5%."
        assert_well_formed([event.public() for event in turn.session.events.order_by("seq")])
    working.result(60)
    assert model.requests[0].abandoned.wait(60)
    assert Approval.objects.get().status == "cancelled"


@pytest.mark.parametrize(("scope", "left"), [("agent", ["other agent"]), ("user", ["other user"]), ("server", None)])
def test_a_pause_stops_and_refuses_only_what_it_covers(session, make_user, scope, left):
    sessions = {
        "own": session,
        "other agent": another(session, agent=Agent.objects.create(name="Other", code="other")),
        "other user": another(session, user=make_user(is_operator=True)),
    }
    for name, each in sessions.items():
        actions.accept_turn(each, Prompt(name))
    server = McpServer.objects.create(name="Idle", code="idle", transport_type=1, enabled=False)
    pause(**{scope: {"agent": session.agent, "user": session.user, "server": server}[scope]})
    for name, each in sessions.items():
        assert each.turns.unfinished().exists() == (name in (left or sessions))
        if name in (left or sessions):
            actions.accept_turn(each, Prompt("More"))
        else:
            with pytest.raises(Conflict, match="Audit at 5%"):
                actions.accept_turn(each, Prompt("More"))


def test_a_retry_is_refused_until_the_pause_ends(session, api_as):
    turn, held = actions.accept_turn(session, Prompt("Hi")), pause()
    api, path = api_as(session.user), f"/api/session/{session.pk}/retry"
    refused = api.post(path, {"turnId": turn.pk}, format="json")
    assert (refused.status_code, refused.json()["detail"]) == (409, held.sentence)
    pauses.resume(held, actor=None)
    assert api.post(path, {"turnId": turn.pk}, format="json").status_code == 202


HALTS = {"pause": lambda user: pause(user=user), "deactivation": deactivate}


@pytest.mark.parametrize("halt", HALTS.values(), ids=HALTS)
def test_a_turn_that_is_being_accepted_is_found_by_the_halt(session, halt):
    with transaction.atomic():
        turn = actions.accept_turn(session, Prompt("Hi"))
        halting_now = loop.submit(loop.in_thread(halt, session.user))
        waiting_for_a_lock(halting_now)
    halting_now.result(60)
    assert result_of(turn)["status"] == "cancelled"


@pytest.mark.parametrize("halt", HALTS.values(), ids=HALTS)
def test_a_turn_that_comes_while_the_halt_is_being_made_is_refused(session, halt):
    with transaction.atomic():
        halt(session.user)
        accepting = loop.submit(loop.in_thread(actions.accept_turn, session, Prompt("Hi")))
        waiting_for_a_lock(accepting)
    assert isinstance(accepting.exception(60), Conflict | PermissionDenied)
    assert not Turn.objects.exists()


def test_halted_turns_stay_stopped_if_their_halter_dies_and_the_user_comes_back(session, work, monkeypatch):
    turns = [actions.accept_turn(session, Prompt(words)) for words in ("One", "Two")]
    monkeypatch.setattr(halts, "stop_halted", lambda session_id: None)
    deactivate(session.user)
    User.objects.update(is_active=True)
    later = actions.accept_turn(session, Prompt("Three"))
    work(turns[1])
    assert [result_of(turn)["error"] for turn in turns] == [halts.ACCESS_ENDED] * 2
    assert list(Turn.objects.unfinished().filter(due_at__isnull=False)) == [later]


def test_streams_close_when_access_ends_even_if_the_user_stays_active(session, client):
    client.force_login(session.user)
    watch = Watch(Viewer(session.user, login_id=client.session.session_key), session.pk, inbox=None, seq=0)
    review([watch])
    assert watch.dismissal is None
    User.objects.get(pk=session.user_id).end_access()
    review([watch])
    assert watch.dismissal == Dismissed.SIGNED_OUT
