"""Calls that do not run are counted, and cannot fill the database."""

import hashlib
import json
from uuid import uuid4

import pytest

from apps.agents.models import Agent
from apps.audit import chain, verification
from apps.audit.models import CallRecord
from apps.core.counters import HourlyCap
from apps.gateway import holds, refusals
from apps.servers.models import McpServer
from tests.gateway.world import text_of

NOTE = "x" * 20_000


@pytest.fixture(autouse=True)
def room_for_two(monkeypatch):
    monkeypatch.setattr(refusals, "REFUSED_BYTES", HourlyCap("refused", 50_000))
    monkeypatch.setattr(holds, "HELD_BYTES", HourlyCap("held", 50_000))


def stored_length(outcome):
    record = CallRecord.objects.get(pk=outcome.record_id)
    return len(record.arguments + record.result + record.reason)


def test_refused_calls_count_against_their_caller_and_not_against_the_agents_others(world, upstream):
    Agent.objects.update(calls_per_minute=3)
    world.rule("DENY")
    runaway, other = (world.make_key()[0].pk for _ in range(2))
    told = [world.call(tool, key_id=runaway) for tool in ("pay", "no__such", "pay", "pay", "look")]
    assert [bool(outcome.retry_after) for outcome in told] == [False, False, False, True, True]
    assert [world.call("look", key_id=other).status for _ in range(4)] == ["succeeded"] * 3 + ["denied"]


def test_refused_calls_count_against_their_key(world):
    key, _ = world.make_key(calls_per_minute=2)
    told = [world.call(tool, key_id=key.pk).reason for tool in ("no__such", "no__such", "look")]
    assert told[2] == "This key has reached its limit of 2 calls per minute."


def test_past_the_cap_every_kind_of_refusal_keeps_an_excerpt_and_a_digest(world, make_user):
    world.rule("DENY", "look")
    big = {"amount": 5, "note": NOTE}
    whole = [world.call("look", big, key_id=world.make_key()[0].pk) for _ in range(2)]
    assert all(json.loads(CallRecord.objects.get(pk=outcome.record_id).arguments) == big for outcome in whole)

    cut = [
        world.call("look", big),
        world.call("look", big, call_id=uuid4(), turn_id=uuid4()),
        world.prepare("look", big, call_id=uuid4(), turn_id=uuid4()),
        world.call("no__such", big),
        world.call("pay", {"amount": NOTE}),
        world.call("pay", NOTE),
        world.call("pay", big, key_id=world.make_key(calls_per_minute=1)[0].pk + 1),
    ]
    Agent.objects.update(calls_per_minute=1)
    cut += [world.call("pay", big) for _ in range(2)]
    assert cut[-1].retry_after
    assert max(map(stored_length, cut)) < 4000
    text = json.dumps(big, separators=(",", ":"))
    kept = CallRecord.objects.get(pk=cut[0].record_id).arguments
    assert kept.startswith(text[:1000])
    assert hashlib.sha256(text.encode()).hexdigest() in kept

    assert stored_length(world.call("look", big, user_id=make_user(groups=[world.team]).pk)) > len(NOTE)
    assert chain.seal_batch() == verification.verify().sequence == 12


def test_held_calls_have_a_cap_that_their_copies_do_not_use_up(world):
    def hold(amount):
        return world.begin("pay", {"amount": amount, "note": NOTE})

    assert len({call.outcome().approval_id for call in [hold(1) for _ in range(2)] + [hold(1)]} - {None}) == 1
    assert hold(2).outcome().status == "pending_approval"
    refused = hold(3).outcome()
    assert (refused.status, "too much data" in refused.reason, refused.retry_after > 60) == ("denied", True, True)
    assert hold(1).outcome().status == world.call("pay", {"amount": 4}).status == "pending_approval"


def test_a_call_refused_for_want_of_sign_in_has_one_record_and_keeps_its_id(world, upstream):
    world.rule("ALLOW")
    McpServer.objects.update(auth_type=McpServer.Auth.PER_USER)
    turn = {"call_id": uuid4(), "turn_id": uuid4()}
    told = [world.prepare(**turn), world.call(**turn)]
    assert [outcome.status for outcome in told] == ["sign_in"] * 2
    record = CallRecord.objects.get()
    assert (record.status, record.turn_id, record.tool_name) == ("denied", turn["turn_id"], "pay")
    assert "must sign in" in record.reason

    McpServer.objects.update(auth_type=world.server.auth_type)
    assert text_of(world.call(**turn)) == "done"


def test_a_batch_of_seals_ends_by_its_bytes(world, monkeypatch):
    monkeypatch.setattr(chain, "BATCH_BYTES", 100)
    for _ in range(2):
        world.call("no__such")
    assert [chain.seal_batch() for _ in range(3)] == [1, 1, 0]


def test_the_caller_alone_is_told_why_a_denying_condition_failed(world):
    world.rule("DENY", "look", condition='!under(args.path, "/projects/x")')
    denied = world.call("look", {"path": "notes.txt"})
    assert (denied.status, "is relative" in text_of(denied), "is relative" in denied.reason) == ("denied", True, False)
