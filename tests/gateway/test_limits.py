import socket
import time

import redis.asyncio

from apps.agents.models import Agent
from apps.audit.models import CallRecord
from apps.core import counters
from apps.core.net import redis as shared
from apps.gateway import limits
from tests.gateway.client import tool_call
from tests.gateway.world import text_of


def statuses(world, count, **context):
    return [world.call("look", **context).status for _ in range(count)]


def test_a_key_past_its_limit_is_refused_with_a_record_and_spares_its_agent(world, upstream):
    Agent.objects.update(calls_per_minute=3)
    runaway, _ = world.make_key(calls_per_minute=2)
    assert statuses(world, 4, key_id=runaway.pk) == ["succeeded", "succeeded", "denied", "denied"]
    assert statuses(world, 2) == ["succeeded", "denied"]
    assert list(CallRecord.objects.filter(status="denied").order_by("pk").values_list("reason", flat=True)[1:]) == [
        "This key has reached its limit of 2 calls per minute.",
        "This agent has reached its limit of 3 calls per minute.",
    ]
    assert len(upstream.ledger) == 3
    assert all(0 < shared.sync_client().ttl(counter) <= 60 for counter in shared.sync_client().keys("calls:*"))


def test_the_default_limit_applies_and_the_endpoint_says_when_to_return(world, rpc, settings):
    settings.INTERLOCK_KEY_CALLS_PER_MINUTE = 1
    assert not rpc.result(tool_call("bank__look"))["isError"]
    refused = rpc.post(tool_call("bank__look"))
    assert 0 < int(refused.headers["retry-after"]) <= 60
    assert "limit of 1 calls per minute. Try again in" in text_of(refused.json()["result"])


def test_an_approved_call_is_counted_once_when_it_asks(world):
    Agent.objects.update(calls_per_minute=1)
    world.approve(world.call())
    assert world.call().status == "succeeded"
    assert world.call().status == "denied"


def test_without_redis_calls_go_on_and_each_process_counts_for_itself(world, monkeypatch):
    Agent.objects.update(calls_per_minute=2)
    monkeypatch.setattr(counters, "_redis_rests_until", 0.0)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        gone = redis.asyncio.Redis.from_url(f"redis://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setattr(shared, "async_client", lambda: gone)
        assert statuses(world, 3) == ["succeeded", "succeeded", "denied"]


def test_calls_that_are_taken_ahead_are_dropped_when_the_limit_changes(world, monkeypatch):
    monkeypatch.setattr(limits, "SHARE_OF_LIMIT", 2)
    monkeypatch.setattr(limits, "SHARE_OF_USE", 1)
    Agent.objects.update(calls_per_minute=6)
    assert statuses(world, 4) == ["succeeded"] * 4
    assert shared.sync_client().get(f"calls:agent:{Agent.objects.get().pk}") == b"6"
    Agent.objects.update(calls_per_minute=4)
    assert statuses(world, 1) == ["denied"]


def test_calls_that_were_taken_ahead_are_all_usable(world, monkeypatch):
    monkeypatch.setattr(limits, "SHARE_OF_LIMIT", 2)
    monkeypatch.setattr(limits, "SHARE_OF_USE", 1)
    Agent.objects.update(calls_per_minute=6)
    assert statuses(world, 7) == ["succeeded"] * 6 + ["denied"]


def test_a_process_forgets_the_counts_of_periods_that_have_ended(monkeypatch):
    monkeypatch.setattr(counters, "PRUNE_SECONDS", 0)
    windows = counters.Windows()
    for number in range(100):
        windows.put(number, counters.OwnCount(time.monotonic() + (60 if number == 0 else -1)))
    assert (len(windows), windows.get(0).count, windows.get(99)) == (2, 0, None)
