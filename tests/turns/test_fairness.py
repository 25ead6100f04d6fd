"""One user's turns hold up neither another's nor the worker's other jobs."""

import threading
from uuid import uuid4

import pytest

from apps.agents.models import Agent
from apps.core import loop
from apps.core.errors import Overloaded
from apps.core.shares import Shares
from apps.providers.models import ModelCard
from apps.turns import actions, tasks, turn_admission
from apps.turns.engine.dispatcher import Dispatcher
from apps.turns.models import Session, Turn
from apps.turns.prompt import Prompt
from tests.harness.waiting import wait_for
from tests.scripted_model import hold


def grab(shares, user_id):
    taken = []
    while shares.take(turn_id := uuid4(), user_id):
        taken.append(turn_id)
    return taken


def test_a_lone_user_gets_most_of_a_worker_and_each_later_one_starts_at_once():
    shares = Shares(256)
    assert [len(grab(shares, user_id)) for user_id in range(6)] == [205, 41, 8, 4, 4, 4]


def test_a_crowd_overfills_a_worker_only_so_far():
    shares = Shares(256)
    assert sum(len(grab(shares, user_id)) for user_id in range(1000)) == 512


def say(user, text):
    session = actions.start_session(Session(user=user, agent=Agent.objects.get(code="buyer")))
    return actions.accept_turn(session, Prompt(text))


@pytest.fixture
def slow_model(session, model):
    """It answers "slow" when that request's hold is released, and anything else at once."""
    Agent.objects.update(model=ModelCard.objects.create(**model.fields()))
    model.holds, model.open = [], threading.Event()

    def reply(request):
        if request.text != "slow" or model.open.is_set():
            return "Done."
        model.holds.append(pause := hold())
        return [pause, "Done."]

    model.respond(reply)
    return model


@pytest.fixture
def dispatch(slow_model, monkeypatch):
    started = []

    def start(room):
        monkeypatch.setattr(tasks, "_dispatcher", dispatcher := Dispatcher(room))
        started.append((dispatcher, loop.submit(dispatcher.keep_looking())))

    yield start
    slow_model.open.set()
    for pause in slow_model.holds:
        pause.release()
    wait_for(lambda: not Turn.objects.unfinished().exists())
    for dispatcher, looking in started:
        looking.cancel()
        loop.run(dispatcher.drain())


def running(user):
    return Turn.objects.filter(session__user=user, status="running").count()


def test_a_newcomer_passes_a_backlog_and_the_wake_up_does_not_wait_for_its_turn(
    session, slow_model, dispatch, make_user
):
    for _ in range(8):
        say(session.user, "slow")
    dispatch(room=5)
    wait_for(lambda: len(slow_model.holds) == 4)
    newcomer = make_user(is_operator=True)
    turn = say(newcomer, "slow")
    tasks.offer_turns([(str(turn.session_id), str(turn.pk), newcomer.pk)])
    wait_for(lambda: len(slow_model.holds) == 5)
    assert (running(session.user), running(newcomer)) == (4, 1)


def test_room_that_comes_free_goes_to_whoever_holds_least(session, slow_model, dispatch, make_user):
    first, second = session.user, make_user(is_operator=True)
    for _ in range(12):
        say(first, "slow")
    dispatch(room=9)
    wait_for(lambda: len(slow_model.holds) == 8)
    for _ in range(6):
        say(second, "slow")
    for pause in slow_model.holds[:4]:
        pause.release()
    wait_for(lambda: Turn.objects.filter(status="succeeded").count() == 4 and running(second) == 4)
    assert running(first) == 4


def test_a_backlog_refuses_only_its_own_user(session, make_user, monkeypatch):
    monkeypatch.setattr(turn_admission, "MAX_BACKLOG", 2)
    say(session.user, "one"), say(session.user, "two")
    with pytest.raises(Overloaded, match="You already have 2 turns"):
        say(session.user, "three")
    assert say(make_user(is_operator=True), "Hello").status == "queued"
