import socket
from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from apps.approvals.models import Approval
from apps.audit.models import CallRecord
from apps.core import loop
from apps.core.errors import Conflict
from apps.gateway import actions, database, records, tasks
from apps.servers.models import McpServer
from tests.gateway.world import text_of


@pytest.fixture(autouse=True)
def payments_are_allowed(world):
    world.rule("ALLOW")


def leave_started(world, tool, **options):
    """A call whose worker went away while it was running."""
    world.upstream.hold()
    number = len(world.upstream.ledger) + 1
    running = world.begin(tool, **options)
    world.upstream.wait_for_call(number)
    running.cancel("handover")
    world.upstream.release()


def test_a_finished_call_gives_its_recorded_outcome_again(world, upstream):
    call_id = uuid4()
    first = world.call(call_id=call_id)
    assert world.call(call_id=call_id) == first
    with pytest.raises(Conflict):
        world.call("pay", {"amount": 6}, call_id=call_id)
    assert len(upstream.ledger) == 1


def test_many_requests_with_one_id_run_once(world, upstream):
    call_id = uuid4()
    outcomes = [call.outcome() for call in [world.begin(call_id=call_id) for _ in range(10)]]
    assert len({outcome.record_id for outcome in outcomes}) == 1
    assert (world.statuses, len(upstream.ledger)) == (["succeeded"], 1)


def test_preparing_runs_and_records_nothing_for_a_call_that_may_run(world, upstream):
    assert world.prepare(call_id=uuid4()) is None
    assert (world.statuses, upstream.ledger) == ([], [])
    world.rule("DENY")
    assert world.prepare(call_id=uuid4()).status == "denied"


def test_after_an_unknown_outcome_the_identical_call_needs_approval_until_it_is_settled(world, upstream, make_user):
    upstream.hold()
    running = world.begin("pay", '{"amount": 5, "to": "x"}')
    received = upstream.wait_for_call()
    running.cancel()
    assert received.cancelled.wait(30)
    upstream.release()
    assert world.statuses == ["unknown"]

    identical = '{"to": "x", "amount": 5.0}'
    held = world.prepare("pay", identical, call_id=uuid4())
    assert (held.status, Approval.objects.get().cause) == ("pending_approval", "in_doubt")
    assert world.call("pay", identical, call_id=uuid4()).status == "pending_approval"
    assert world.call("pay", {"amount": 6, "to": "x"}).status == "succeeded"
    assert world.call("pay", identical, user_id=make_user(groups=[world.team]).pk).status == "succeeded"
    CallRecord.objects.filter(status="unknown").update(settled_at=timezone.now())
    assert world.call("pay", identical).status == "succeeded"


def test_a_retry_that_races_the_cancel_is_held(world, upstream):
    upstream.hold()
    running, retry = world.begin(call_id=uuid4()), world.calling(call_id=uuid4())
    upstream.wait_for_call()

    async def cancel_and_retry():
        running.task.cancel()
        return await retry

    assert loop.run(cancel_and_retry()).status == "pending_approval"


def test_a_timeout_is_unknown_unless_the_tool_is_read_only(world, upstream):
    world.call("look")
    McpServer.objects.update(timeout_seconds=1)
    upstream.hold()
    paying, looking = world.begin("pay"), world.begin("look")
    assert (paying.outcome().status, looking.outcome().status) == ("unknown", "failed")
    assert "Do not repeat it" in text_of(paying.outcome())


def test_a_call_that_never_left_is_no_cause_for_doubt(world):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        McpServer.objects.update(endpoint=f"http://127.0.0.1:{silent.getsockname()[1]}/mcp")
        running = world.begin()
        silent.settimeout(30)
        with silent.accept()[0]:
            running.cancel()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        McpServer.objects.update(endpoint=f"http://127.0.0.1:{closed.getsockname()[1]}/mcp")
        assert "not sent" in world.call().reason
    assert world.statuses == ["cancelled", "failed"]


def test_a_process_that_wakes_after_the_deadline_sends_nothing(world, upstream, monkeypatch):
    monkeypatch.setattr(records, "DEADLINE_MARGIN_SECONDS", -world.server.timeout_seconds)
    assert "deadline had passed" in world.call().reason
    assert (world.statuses, upstream.ledger) == (["failed"], [])


def test_the_next_worker_repeats_only_a_read_only_call(world, upstream):
    turn, paying, looking = {"turn_id": uuid4()}, uuid4(), uuid4()
    leave_started(world, "pay", call_id=paying, **turn)
    leave_started(world, "look", call_id=looking, **turn)
    assert world.statuses == ["started", "started"]
    assert world.call("pay", call_id=paying, **turn).status == "unknown"
    assert world.call("look", call_id=looking, **turn).status == "succeeded"
    assert [call.name for call in upstream.ledger] == ["pay", "look", "look"]


def test_a_read_only_call_is_not_repeated_once_it_is_denied(world, upstream):
    options = {"turn_id": uuid4(), "call_id": uuid4()}
    leave_started(world, "look", **options)
    world.rule("DENY", "look")
    assert world.call("look", **options).status == "cancelled"
    assert len(upstream.ledger) == 1


def test_a_call_whose_process_is_gone_casts_doubt_before_its_deadline(world, connect):
    leave_started(world, "pay")
    CallRecord.objects.update(runner="another-process")
    other = connect()
    other.execute("SET application_name = 'another-process'")
    other.commit()
    assert world.call().status == "started"
    assert world.call(call_id=uuid4()).status == "succeeded"
    other.execute("RESET application_name")
    other.commit()
    assert world.call().status == "pending_approval"


def test_beat_ends_overdue_calls_and_a_late_result_changes_nothing(world, upstream):
    upstream.hold()
    late = world.begin("pay")
    upstream.wait_for_call()
    looking = world.begin("look")
    upstream.wait_for_call(2)
    tasks.sweep()
    assert world.statuses == ["started", "started"]
    CallRecord.objects.update(deadline=timezone.now() - timedelta(seconds=1))
    tasks.sweep()
    upstream.release()
    assert (late.outcome().status, looking.outcome().status) == ("unknown", "failed")
    assert world.statuses == ["unknown", "failed"]


def test_a_start_whose_answer_was_lost_with_the_connection_still_runs_once(world, upstream, monkeypatch):
    fetch = database.fetch

    async def fetch_twice(*args, **kwargs):
        await fetch(*args, **kwargs)
        return await fetch(*args, **kwargs)

    monkeypatch.setattr(database, "fetch", fetch_twice)
    assert world.call().status == "succeeded"
    assert (world.statuses, len(upstream.ledger)) == (["succeeded"], 1)


def test_a_closing_turn_ends_all_that_it_leaves(world):
    world.add_tool("wire")
    turn_id, ids = uuid4(), [uuid4() for _ in range(4)]
    world.call("look", call_id=ids[0], turn_id=turn_id)
    world.call("wire", call_id=ids[1], turn_id=turn_id)
    leave_started(world, "pay", call_id=ids[2], turn_id=turn_id)
    leave_started(world, "look", call_id=ids[3], turn_id=turn_id)
    world.call("wire", call_id=uuid4(), turn_id=uuid4())

    outcomes = actions.abandon_turn_calls(turn_id)
    assert [outcomes.pop(call_id).status for call_id in ids] == ["succeeded", "cancelled", "unknown", "cancelled"]
    assert not outcomes
    assert list(Approval.objects.order_by("pk").values_list("status", flat=True)) == ["cancelled", "pending"]
