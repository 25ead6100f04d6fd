"""Turns share statements, and nothing else."""

import asyncio
from decimal import Decimal

import pytest
from django.db import transaction

from apps.core import loop
from apps.gateway.context import FenceLost
from apps.providers.charges import Charge
from apps.providers.vocabulary import Text, Usage
from apps.turns import actions, turn_claims
from apps.turns.engine import worker
from apps.turns.locks import lock_session
from apps.turns.models import DailyUsage, Session
from apps.turns.prompt import Prompt
from tests.locks import waiting_for_a_lock


@pytest.fixture
def turns(session):
    sessions = [actions.start_session(Session(user=session.user, agent=session.agent)) for _ in range(3)]
    return [actions.accept_turn(each, Prompt("Hi")) for each in sessions]


def say_at_once(runs):
    """The outcome of each run's write, all of which begin in one turn of the loop."""

    async def say(number, run):
        def change(journal):
            journal.store("assistant", [Text(f"Reply {number} \0")])
            for _ in range(number + 1):
                journal.notice(f"Notice {number}")

        run.tab.add(Charge(Usage(10**number), 10**number, Decimal("0.25")))
        await run.append(change)

    async def begin():
        return [asyncio.create_task(say(number, run)) for number, run in enumerate(runs)]

    return [loop.submit(asyncio.wait_for(task, 60)) for task in loop.run(begin())]


def test_a_stopped_turn_stores_nothing_and_its_neighbours_store_their_own(turns):
    runs = [worker.claim(turn.session_id, turn.pk) for turn in turns]
    actions.cancel_session(turns[1].session)
    assert [type(write.exception(60)) for write in say_at_once(runs)] == [type(None), FenceLost, type(None)]
    replies = [[message.parts for message in turn.messages.filter(role="assistant")] for turn in turns]
    assert replies == [[[Text("Reply 0 \0")]], [], [[Text("Reply 2 \0")]]]
    for turn, notices in zip(turns, (["Notice 0"], [], ["Notice 2"] * 3), strict=True):
        stored = Session.objects.get(pk=turn.session_id)
        events = list(stored.events.order_by("seq"))
        assert [event.seq for event in events] == list(range(1, stored.last_seq + 1))
        assert [event.body["block"]["text"] for event in events if event.body["type"] == "block.end"][1:] == notices
    assert DailyUsage.objects.values_list("tokens", "cost").get() == (101, Decimal("0.5"))


def test_a_locked_session_holds_up_only_its_own_write(turns):
    runs = [worker.claim(turn.session_id, turn.pk) for turn in turns]
    with transaction.atomic():
        lock_session(turns[1].session_id)
        first, held_up, last = say_at_once(runs)
        first.result(60), last.result(60)
        waiting_for_a_lock(held_up)
    held_up.result(60)
    assert DailyUsage.objects.get().tokens == 111


def test_a_locked_session_is_left_out_of_a_claim_and_no_turn_is_claimed_twice(turns):
    def claimed():
        journals = loop.submit(loop.in_thread(turn_claims.claim_together, [turn.pk for turn in turns])).result(60)
        return {journal.turn for journal in journals}

    with transaction.atomic():
        lock_session(turns[1].session_id)
        assert claimed() == {turns[0], turns[2]}
    assert claimed() == {turns[1]}
