"""A record names the outside client and its address."""

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import Implementation
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from apps.audit.models import CallRecord
from apps.core import loop
from apps.core.net.clients import address_of
from tests.gateway.client import request, tool_call

LOOK = tool_call("bank__look", {})


def origins():
    return list(CallRecord.objects.order_by("pk").values_list("client", "client_address"))


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_an_mcp_client_of_either_era_is_named_by_its_own_word(world, rpc, mode):
    async def look():
        async with httpx2.AsyncClient(headers=rpc.headers, trust_env=False) as http:
            transport, info = (
                streamable_http_client(rpc.url, http_client=http),
                Implementation(name="桌面", version="2"),
            )
            async with Client(transport, mode=mode, client_info=info) as client:
                await client.call_tool("bank__look", {})
                return client.protocol_version

    assert (loop.run(look()) in MODERN_PROTOCOL_VERSIONS, origins()) == (mode == "auto", [("桌面/2", "127.0.0.1")])


def test_a_name_is_one_short_printable_line_and_the_user_agent_stands_in_for_a_missing_one(world, rpc):
    info = {"name": "a\0\x1b[2J\n\u202e\ud800" + "z" * 5000, "version": "1"}
    hello = rpc.post(request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info}))
    for session in (hello.headers["mcp-session-id"], "from-before", "not.base64-ÿ".encode("latin-1"), "not.__8"):
        rpc.result(LOOK, {"Mcp-Session-Id": session, "User-Agent": "curl/8", "X-Forwarded-For": "192.0.2.7"})
    assert origins() == [(name, "192.0.2.7") for name in ["a��[2J���" + "z" * 191, *["curl/8"] * 3]]


def test_a_rest_call_names_its_client_even_when_it_is_held_or_refused(world, api_as):
    headers = {"User-Agent": "billing/3", "X-Forwarded-For": "192.0.2.7"}
    for tool, status in [("bank__pay", "pending_approval"), ("nothing", "invalid")]:
        body = {"tool": tool, "arguments": {"amount": 5}}
        call = api_as(world.user).post(f"/api/agent/{world.agent.pk}/call", body, headers=headers).json()
        assert (call["status"], call["client"], call["clientAddress"]) == (status, "billing/3", "192.0.2.7")


@pytest.mark.parametrize(
    ("peer", "forwarded_for", "address"),
    [
        ("198.51.100.1", "192.0.2.7", "198.51.100.1"),
        ("127.0.0.1", "203.0.113.9, 2001:DB8::7, ::1", "2001:db8::7"),
        ("::1", "fe80::1%<any text>", "fe80::1"),
        ("::1", "unknown", "::1"),
    ],
)
def test_only_our_own_proxies_are_believed_about_an_address(peer, forwarded_for, address):
    assert address_of(peer, forwarded_for) == address
