"""PostgreSQL frozen, read-only or out of room. The server is this test process's own."""

import signal
from contextlib import contextmanager, suppress
from uuid import uuid4

import psutil
import pytest
from django.db import connection

from apps.agents.models import Agent
from apps.audit.models import CallRecord
from apps.core import loop
from apps.dashboard import health
from apps.gateway import database, outside
from tests.gateway.client import RpcClient, request, tool_call
from tests.gateway.world import text_of
from tests.harness.waiting import wait_for

PAYMENT = {"tool": "bank__pay", "arguments": {"amount": 5}}


@contextmanager
def frozen_database(monkeypatch):
    server = psutil.Process(connection.connection.info.backend_pid).parent()
    assert psutil.Process() in server.parents()
    server.suspend()
    processes = [server, *server.children()]

    def tell_all(number):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    try:
        tell_all(signal.SIGSTOP)
        with monkeypatch.context() as patch:
            patch.setattr(database, "PATIENCE_SECONDS", 1.0)
            patch.setattr(health, "ANSWER_SECONDS", 0.5)
            yield
    finally:
        tell_all(signal.SIGCONT)


@contextmanager
def database_setting(setting):
    name = connection.settings_dict["NAME"]
    with connection.cursor() as cursor:
        cursor.execute(f'ALTER DATABASE "{name}" SET {setting}')
        loop.run(database.close())
        try:
            yield
        finally:
            cursor.execute(f'ALTER DATABASE "{name}" RESET {setting.split()[0]}')
            loop.run(database.close())


@pytest.fixture
def origin(rpc):
    return rpc.url.removesuffix("/mcp/rpc")


def test_a_frozen_database_turns_every_call_away_and_none_runs_later(
    world, rpc, origin, upstream, make_user, monkeypatch
):
    world.rule("ALLOW")
    rest = RpcClient(rpc.http, f"{origin}/api/agent/{world.agent.pk}/call", world.make_key(agent=None)[1])
    operator = world.make_key(agent=None, user=make_user(is_superuser=True))[1]
    named = {"Mcp-Session-Id": "one"}
    rest.result(PAYMENT | {"tool": "bank__look"})

    with frozen_database(monkeypatch):
        replies = [rpc.post_in_background(tool_call(arguments={"amount": n}), named) for n in range(10)]
        replies += [rpc.post_in_background(body) for body in (request("tools/list"), tool_call("no__such"))]
        replies += [rest.post_in_background(PAYMENT) for _ in range(3)]
        replies += [RpcClient(rpc.http, f"{origin}/api/agent", operator).post_in_background({"name": "Late"})]
        assert [reply.result().status_code for reply in replies] == [503] * 16
        assert [rpc.http.get(f"{origin}/{check}").status_code for check in ("readyz", "healthz")] == [503, 503]

    wait_for(lambda: rpc.http.get(f"{origin}/readyz").status_code == 200)
    wait_for(lambda: "started" not in world.statuses)
    assert [call.name for call in upstream.ledger] == ["look"]
    assert {text_of(rpc.result(tool_call(arguments={"amount": n}), named)) for n in range(10)} == {"done"}
    assert text_of(rest.result(PAYMENT)) == "done"
    assert (len(upstream.ledger), Agent.objects.count()) == (12, 1)


def test_a_start_that_is_written_after_its_caller_gave_up_is_recorded_as_not_sent(world, upstream, monkeypatch):
    world.rule("ALLOW")
    call_id, fetch = uuid4(), database.fetch

    async def write_but_never_answer(sql, params, **options):
        answer = await fetch(sql, params, **options)
        if "INSERT INTO audit_callrecord" not in sql:
            return answer
        unavailable = database.Unavailable()
        unavailable.backends = [0]
        raise unavailable

    world.call("look")
    with monkeypatch.context() as patch:
        patch.setattr(database, "fetch", write_but_never_answer)
        with pytest.raises(database.Unavailable):
            world.call(call_id=call_id)
    wait_for(lambda: world.statuses == ["succeeded", "cancelled"])
    assert (world.call(call_id=call_id).status, len(upstream.ledger)) == ("succeeded", 2)


def test_a_start_that_waits_for_a_lock_is_given_up_and_leaves_nothing_behind(world, connect, monkeypatch):
    world.call("look")
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 0.5)
    other = connect()
    other.execute("LOCK audit_callrecord IN EXCLUSIVE MODE")
    with pytest.raises(database.Unavailable):
        world.call("look")
    wait_for(lambda: not other.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
    other.rollback()
    assert world.statuses == ["succeeded"]


def test_a_result_is_not_kept_from_its_caller_by_a_database_that_freezes(world, rpc, upstream, monkeypatch):
    world.rule("ALLOW")
    upstream.hold()
    running = rpc.post_in_background(tool_call())
    upstream.wait_for_call()
    with frozen_database(monkeypatch):
        upstream.release()
        assert text_of(running.result().json()["result"]) == "done"
    wait_for(lambda: world.statuses == ["succeeded"] and not outside.is_busy())


def test_a_process_is_ready_without_workers_and_its_check_leaves_no_record(rpc, origin):
    assert rpc.http.get(f"{origin}/readyz").json() == {"ok": True, "failing": []}
    assert rpc.http.get(f"{origin}/healthz").json() == {"ok": False, "failing": ["worker"]}
    assert not CallRecord.objects.exists()


@pytest.mark.parametrize("setting", ["default_transaction_read_only = on", "temp_file_limit = 0"])
def test_a_database_that_takes_no_write_or_makes_no_file_is_not_healthy(rpc, origin, setting, monkeypatch):
    monkeypatch.setattr(health, "ANSWER_SECONDS", 0.5)
    with database_setting(setting):
        for check in ("readyz", "healthz"):
            reply = rpc.http.get(f"{origin}/{check}")
            assert (reply.status_code, reply.json()["failing"][0]) == (503, "database")


def test_a_read_only_database_turns_calls_away(rpc, upstream, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 0.5)
    with database_setting("default_transaction_read_only = on"):
        assert (rpc.post(tool_call("bank__look")).status_code, upstream.ledger) == (503, [])
