"""Once a change has committed, no call starts under the configuration before it."""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.accounts.models import Key, User
from apps.agents import actions as bindings
from apps.core import loop
from apps.gateway import database, snapshot
from apps.gateway.context import Fence, FenceLost
from apps.servers.models import McpServer
from apps.servers.target import CONNECTION_FIELDS
from tests.harness.waiting import wait_for


def sql(query, params=None):
    with connection.cursor() as cursor:
        cursor.execute(query, params)
        return cursor.fetchall()


def version():
    return sql(snapshot.VERSION_SQL)


def wait_until_blocked(count=1):
    wait_for(lambda: sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == [(count,)], what="a wait for a lock")


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda world, key: world.rule("DENY", "look"), id="deny"),
        pytest.param(lambda world, key: bindings.unbind_server(world.agent, world.server), id="unbind"),
        pytest.param(lambda world, key: Key.objects.all().delete(), id="revoke"),
        pytest.param(lambda world, key: world.team.members.clear(), id="leave the group"),
        pytest.param(lambda world, key: world.agent.groups.clear(), id="stop sharing"),
    ],
)
def test_the_very_next_call_obeys_a_change(world, upstream, change):
    key, _token = world.make_key()
    assert world.call("look", key_id=key.pk).status == "succeeded"
    change(world, key)
    assert world.call("look", key_id=key.pk).status == "denied"
    assert len(upstream.ledger) == 1


def test_a_refusal_is_lifted_at_once_too(world):
    rule = world.rule("DENY", "look")
    assert world.call("look").status == "denied"
    rule.delete()
    assert world.call("look").status == "succeeded"


def test_a_key_expires_with_no_change_in_the_database(world, monkeypatch):
    later = timezone.now() + timedelta(hours=1)
    key, _token = world.make_key(expires_at=later)
    assert world.call("look", key_id=key.pk).status == "succeeded"
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert "expired" in world.call("look", key_id=key.pk).reason


def test_a_deny_that_commits_while_the_record_is_being_written_stops_the_call(world, upstream, connect):
    world.offered()
    # The fence stalls the statement after it has seen the old version.
    holder = connect()
    holder.execute("SELECT FROM accounts_group FOR UPDATE")
    running = world.begin("look", fence=Fence("SELECT FROM accounts_group FOR SHARE"))
    wait_until_blocked()
    world.rule("DENY", "look")
    holder.commit()
    assert running.outcome().status == "denied"
    assert (world.statuses, upstream.ledger) == (["denied"], [])


def test_a_change_cannot_commit_between_a_starts_check_and_its_commit(world, connect):
    starting, admin = connect(), connect()
    starting.execute("SELECT gateway_hold_version(%s, 1)", version()[0][:1])
    admin.execute("UPDATE servers_tool SET enabled = false")
    with ThreadPoolExecutor() as threads:
        committing = threads.submit(admin.commit)
        wait_until_blocked()
        assert not committing.done()
        starting.commit()
        committing.result()


def test_an_open_admin_transaction_holds_up_no_call(world, connect):
    connect().execute("UPDATE servers_tool SET enabled = false")
    assert world.call("look").status == "succeeded"


def test_changes_that_wait_for_each_others_rows_do_not_deadlock_on_the_version(world, connect):
    first, second = connect(), connect()
    second.execute("SELECT FROM agents_agent FOR UPDATE")
    second.execute("UPDATE accounts_user SET username = 'renamed'")
    first.execute("UPDATE servers_tool SET enabled = false")
    # At commit, this row's foreign key check will wait for the agent that the other has locked.
    first.execute("INSERT INTO agents_agent_groups (agent_id, group_id) SELECT %s, %s", _new_share(world))
    with ThreadPoolExecutor() as threads:
        committing = threads.submit(first.commit)
        wait_until_blocked()
        second.commit()
        committing.result()
    assert (User.objects.get().username, world.agent.groups.count()) == ("renamed", 2)


def _new_share(world):
    return world.agent.pk, type(world.team).objects.create(name="other").pk


def test_bookkeeping_does_not_make_processes_read_everything_again(world):
    before = version()
    User.objects.update(last_login=timezone.now())
    McpServer.objects.update(status="connected", last_connect_dt=timezone.now())
    world.agent.instruction = "Be brief."
    world.agent.save()
    world.call("look")
    assert version() == before


def test_a_change_of_keys_alone_makes_processes_read_only_the_keys(world):
    before = loop.run(snapshot.current())
    key, _token = world.make_key()
    after = loop.run(snapshot.current())
    assert key.pk in after.keys
    assert after.tools is before.tools
    with transaction.atomic():
        world.make_key()
        world.rule("DENY", "look")
        key.delete()
    assert world.call("look").status == "denied"


def test_every_column_that_the_snapshot_reads_is_watched(world):
    watched = defaultdict(list)
    for table, columns in sql("SELECT tgrelid::regclass::text, tgargs FROM pg_trigger WHERE tgname ~ '^gateway_watch'"):
        watched[table] += bytes(columns).decode().split("\0")
    assert set(CONNECTION_FIELDS) <= set(watched["servers_mcpserver"])
    with CaptureQueriesContext(connection) as queries:
        snapshot._read()
    # Rules and servers are read as whole model instances, of which only a part is kept.
    for query in (query["sql"] for query in queries if '"servers_mcpserver"' not in query["sql"]):
        for table, column in re.findall(r'"(\w+)"\."(\w+)"', query):
            assert column == "id" or column in watched[table], f"{table}.{column}"


def test_a_lost_fence_writes_and_runs_nothing(world, upstream):
    lost = Fence("SELECT WHERE draft.fence_token IS NULL", uuid4())
    for tool in ("look", "pay", "no__such"):
        with pytest.raises(FenceLost):
            world.call(tool, fence=lost)
    assert (world.statuses, upstream.ledger) == ([], [])


def test_calls_outlive_the_loss_of_every_connection_and_use_at_most_eight(world, upstream):
    ours = "FROM pg_stat_activity WHERE application_name = %s", [database.RUNNER]
    upstream.hold()
    running = [world.begin("look", {"n": n}) for n in range(30)]
    upstream.wait_for_call(30)
    assert 1 <= len(sql(f"SELECT pg_terminate_backend(pid, 5000) {ours[0]}", ours[1])) <= 8
    upstream.release()
    assert {call.outcome().status for call in running} == {"succeeded"}
    assert world.statuses == ["succeeded"] * 30
    assert loop.run(snapshot.current()).agents
