import socket

import pytest
from starlette.responses import Response

from apps.core import loop
from apps.core.net.transport import Transport
from apps.servers import discovery
from apps.servers.client import connection, pool
from apps.servers.errors import NotSent, OutcomeUnknown
from apps.servers.models import McpServer
from tests.harness.waiting import wait_for


@pytest.fixture
def session_of(call):
    return lambda server, **options: call(server, "whoami", **options)["structuredContent"]["headers"]["mcp-session-id"]


@pytest.fixture
def upstream(start_tool_server):
    return start_tool_server(legacy=True)


def ended_sessions(upstream):
    return [request.headers["mcp-session-id"] for request in upstream.requests if request.method == "DELETE"]


def test_state_is_shared_or_kept_to_one_session(upstream, register, run_test, session_of, make_user):
    ann, bob = make_user(), make_user()
    shared, isolated = register(upstream, isolation="shared"), register(upstream, isolation="session")
    before = session_of(shared, user=ann)
    run_test(shared)
    assert session_of(shared, user=bob) == before

    callers = [{"user": ann, "scope": "a"}, {"user": ann, "scope": "b"}, {"user": bob, "scope": "a"}]
    sessions = [session_of(isolated, **caller) for caller in callers]
    assert len({before, *sessions}) == 4
    assert session_of(isolated, **callers[0]) == sessions[0]


def test_by_default_each_user_has_one_http_session(upstream, register, session_of, make_user):
    server, ann, bob = register(upstream), make_user(), make_user()
    assert session_of(server, user=ann, scope="chat") == session_of(server, user=ann, scope="key")
    assert session_of(server, user=ann) != session_of(server, user=bob)


def test_by_default_each_user_has_one_process_and_checks_leave_none(start_tool_server, register, call, make_user):
    server, ann, bob = register(start_tool_server("stdio")), make_user(), make_user()
    loop.run(discovery.check(server))
    assert not pool._connections

    def process_of(user, scope):
        return call(server, "whoami", user=user, scope=scope)["structuredContent"]["instance"]

    assert process_of(ann, "chat") == process_of(ann, "key") != process_of(bob, "chat")


def test_one_user_can_neither_fill_the_pool_nor_push_the_others_out(
    upstream, register, begin, session_of, settings, make_user
):
    settings.INTERLOCK_MCP_CONNECTIONS = 6
    server, greedy = register(upstream, isolation="session"), make_user()
    running = [begin(server, "block", user=greedy, scope=scope) for scope in "abc"]
    upstream.wait_for_call("block", 3)
    with pytest.raises(NotSent, match="All 3 of this user's connections"):
        session_of(server, user=greedy, scope="d")
    others = {user: session_of(server, user=user) for user in (make_user() for _ in range(3))}
    upstream.release()
    assert not any(future.result(30)["isError"] for future in running)

    newcomer = make_user()
    others[newcomer] = session_of(server, user=newcomer)
    for scope in "efghij":
        session_of(server, user=greedy, scope=scope)
    assert {user: session_of(server, user=user) for user in others} == others


def test_first_calls_at_once_share_one_handshake(upstream, register, begin):
    server = register(upstream, isolation="session")
    results = [future.result(30) for future in [begin(server, "whoami") for _ in range(10)]]
    assert len({result["structuredContent"]["headers"]["mcp-session-id"] for result in results}) == 1


def test_an_edit_applies_to_the_next_call_and_lets_a_running_one_finish(upstream, register, begin, call, session_of):
    server = register(upstream)
    old, running = session_of(server), begin(server, "block")
    upstream.wait_for_call("block")
    server.headers = {"X-Team": "new"}
    assert call(server, "whoami")["structuredContent"]["headers"]["x-team"] == "new"
    upstream.release()
    assert running.result(30)["content"][0]["text"] == "released"
    wait_for(lambda: old in ended_sessions(upstream))


def test_at_the_cap_the_longest_idle_connection_goes_and_busy_ones_stay(
    upstream, register, begin, session_of, settings
):
    settings.INTERLOCK_MCP_CONNECTIONS = 2
    server = register(upstream, isolation="session")
    first, second = session_of(server, scope="a"), session_of(server, scope="b")
    session_of(server, scope="a")
    session_of(server, scope="c")
    wait_for(lambda: second in ended_sessions(upstream))
    assert session_of(server, scope="a") == first

    running = [begin(server, "block", scope=scope) for scope in "ac"]
    upstream.wait_for_call("block", 2)
    with pytest.raises(NotSent, match="busy"):
        session_of(server, scope="d")
    upstream.release()
    assert not any(future.result(30)["isError"] for future in running)


def test_a_sweep_closes_what_is_idle_or_disabled_but_nothing_in_use(upstream, register, begin, session_of, settings):
    busy, idle, disabled = servers = [register(upstream) for _ in range(3)]
    sessions = [session_of(server) for server in servers]
    running = begin(busy, "block")
    upstream.wait_for_call("block")

    McpServer.objects.filter(pk=disabled.pk).update(enabled=False)
    loop.run(pool.sweep())
    wait_for(lambda: ended_sessions(upstream) == [sessions[2]])
    settings.INTERLOCK_MCP_IDLE_SECONDS = 0
    loop.run(pool.sweep())
    wait_for(lambda: ended_sessions(upstream) == [sessions[2], sessions[1]])
    settings.INTERLOCK_MCP_IDLE_SECONDS = 60

    upstream.release()
    assert not running.result(30)["isError"]
    assert session_of(busy) == sessions[0]
    assert session_of(idle) != sessions[1]


def test_a_server_that_hangs_holds_up_no_other(tool_server, register, begin, call):
    healthy = register(tool_server)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hung = McpServer(pk=0, transport_type=2, endpoint=f"http://127.0.0.1:{silent.getsockname()[1]}/mcp")
        sent = []

        async def note_sending():
            sent.append(True)

        waiting = begin(hung, "echo", on_sending=note_sending)
        assert call(healthy, "echo", {"text": "fine"})["content"][0]["text"] == "fine"
        assert not waiting.done()
    with pytest.raises(NotSent):
        waiting.result(30)
    assert not sent


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_only_the_servers_own_timeout_limits_a_slow_tool(transport, start_tool_server, register, call, monkeypatch):
    upstream = start_tool_server(transport)
    server = register(upstream, timeout_seconds=600)
    limits, carry = [], Transport.handle_async_request

    async def note(self, request):
        limits.append(request.extensions["timeout"].get("read"))
        return await carry(self, request)

    monkeypatch.setattr(Transport, "handle_async_request", note)
    call(server, "slow")
    assert limits == [None]


def test_a_link_that_has_gone_silent_is_replaced_after_a_timeout(start_tool_server, register, call, monkeypatch):
    monkeypatch.setattr(connection, "PING_SECONDS", 0.1)
    upstream = start_tool_server("sse")
    server = register(upstream)
    server.timeout_seconds = 1
    call(server, "echo")
    (live,) = pool._connections.values()

    async def swallow(request):
        return Response(status_code=202)

    upstream.gate = swallow
    with pytest.raises(OutcomeUnknown):
        call(server, "echo")
    wait_for(lambda: live.retired)
    upstream.gate = None
    assert not call(server, "echo")["isError"]
