"""Calls that come at once share a statement, and nothing else."""

import asyncio
import json
import threading
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.audit.models import CallRecord
from apps.core import bulk, jsontext, loop
from apps.gateway import admission, database, effort, snapshot, writer
from apps.gateway.context import Fence, FenceLost
from tests.gateway.world import text_of
from tests.harness.waiting import wait_for


@pytest.fixture
def together(world, monkeypatch):
    """Starts calls so that their first records go in one batch. Returns their tasks."""
    sizes, fetch, last_word = [], database.fetch, admission.last_word

    def count(sql, params, **options):
        if "records" in params:
            sizes.append(len(json.loads(params["records"])))
        return fetch(sql, params, **options)

    def begin(*calls):
        ready = asyncio.Barrier(len(calls))

        async def wait_for_the_others(call):
            refusal = await last_word(call)
            if not sizes:
                await ready.wait()
            return refusal

        async def start():
            await snapshot.current()
            return [asyncio.create_task(call) for call in calls]

        monkeypatch.setattr(admission, "last_word", wait_for_the_others)
        monkeypatch.setattr(database, "fetch", count)
        return loop.run(start())

    begin.sizes = sizes
    return begin


def outcomes(tasks):
    loop.run(asyncio.wait(tasks))
    return [task.exception() or task.result() for task in tasks]


def test_each_call_of_a_batch_keeps_its_own_payloads_and_fate(world, upstream, together):
    async def echo(context):
        return {"content": [{"type": "text", "text": context.params["arguments"]["text"]}]}

    upstream.behaviour["look"] = echo
    texts = ["", '支付 "100"\n', "😀" * 500, "plain"]
    calls = [world.calling("look", {"text": text}, call_id=uuid4()) for text in texts]
    *ran, refused = outcomes(together(*calls, world.calling("no__such", "{é", call_id=uuid4())))
    assert (together.sizes[0], [text_of(outcome) for outcome in ran], refused.status) == (5, texts, "invalid")
    for outcome, text in zip(ran, texts, strict=True):
        record = CallRecord.objects.get(pk=outcome.record_id)
        assert (json.loads(record.arguments), text_of(json.loads(record.result))) == ({"text": text}, text)
    assert CallRecord.objects.get(pk=refused.record_id).arguments == "{é"


def test_two_requests_for_one_call_in_one_batch_run_it_once(world, upstream, together):
    world.rule("ALLOW")
    call_id = uuid4()
    found = outcomes(together(world.calling(call_id=call_id), world.calling(call_id=call_id)))
    assert (len({outcome.record_id for outcome in found}), len(upstream.ledger)) == (1, 1)


def test_a_fence_that_is_lost_or_locked_holds_up_no_other_call(world, upstream, together, connect):
    lost, locked, free = uuid4(), uuid4(), uuid4()
    sql = f"""SELECT FROM accounts_group WHERE draft.fence_token <> '{lost}'
        AND (name = 'team') = (draft.fence_token = '{locked}') FOR SHARE"""
    type(world.team).objects.create(name="other")
    holder = connect()
    holder.execute("SELECT FROM accounts_group WHERE name = 'team' FOR UPDATE")
    calls = [world.calling("look", call_id=uuid4(), fence=Fence(sql, token)) for token in (locked, lost, free)]
    waiting, *others = together(*calls)
    fenced_off, ran = outcomes(others)
    assert (together.sizes[0], type(fenced_off), ran.status, waiting.done()) == (3, FenceLost, "succeeded", False)
    assert world.call("look", call_id=uuid4(), fence=Fence(sql, free)).status == "succeeded"
    holder.commit()
    assert (outcomes([waiting])[0].status, len(upstream.ledger)) == ("succeeded", 3)


def test_a_deny_that_commits_while_a_batch_is_being_written_stops_all_of_it(
    world, upstream, together, connect, monkeypatch
):
    monkeypatch.setattr(writer, "BATCH_LOCK_TIMEOUT", "0")
    holder, fence = connect(), Fence("SELECT FROM accounts_group FOR SHARE")
    holder.execute("SELECT FROM accounts_group FOR UPDATE")
    tasks = together(*(world.calling("look", call_id=uuid4(), fence=fence) for _ in range(3)))
    wait_for(lambda: holder.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
    world.rule("DENY", "look")
    holder.commit()
    assert ([outcome.status for outcome in outcomes(tasks)], together.sizes[0]) == (["denied"] * 3, 3)
    assert (world.statuses, upstream.ledger) == (["denied"] * 3, [])


def test_a_batch_of_small_calls_does_not_queue_with_large_statements(world, together, monkeypatch):
    monkeypatch.setattr(database, "_large_statements", asyncio.Semaphore(0))
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 3)
    calls = [world.calling("look", {"text": "x" * length}, call_id=uuid4()) for length in (1, bulk.LARGE_BYTES - 100)]
    assert ([outcome.status for outcome in outcomes(together(*calls))], together.sizes[0]) == (["succeeded"] * 2, 2)


def test_a_short_call_and_its_repeat_pass_long_arguments_that_are_being_read(world, monkeypatch):
    reading, passed, canonical, in_time = [], threading.Event(), jsontext.canonical, []

    def read_slowly(value):
        if "text" in value:
            reading.append(value)
            in_time.append(passed.wait(5))
        return canonical(value)

    monkeypatch.setattr(jsontext, "canonical", read_slowly)
    long = [world.begin("look", {"text": "x" * effort.INLINE_LENGTH}) for _ in range(2)]
    wait_for(lambda: len(reading) == len(long))
    call_id = uuid4()
    short = [world.call("look", call_id=call_id) for _ in range(2)]
    passed.set()
    assert {outcome.status for outcome in (*short, *(call.outcome() for call in long))} == {"succeeded"}
    assert all(in_time)


NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9, 9).map(float)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(VALUES)
def test_fingerprints_are_made_from_the_text_that_stored_ones_were(value):
    text = jsontext.dumps({"a": value})
    whole = json.loads(text, parse_float=lambda literal: int(n) if (n := float(literal)).is_integer() else n)
    assert jsontext.canonical({"a": value}) == json.dumps(whole, sort_keys=True)
