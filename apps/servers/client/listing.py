"""Reads a server's whole tool list, as the server wrote it. The SDK would refuse a whole page for one odd tool."""

from typing import Any

from mcp.shared.inbound import find_invalid_x_mcp_header, x_mcp_header_map
from pydantic_core import to_json

from apps.servers.client.bounds import MAX_MESSAGE_BYTES
from apps.servers.client.connection import Connection, MirroredArguments
from apps.servers.client.failures import Garbled
from apps.servers.client.jsonrpc import Request
from apps.servers.client.link import Link

MAX_TOOLS = 5000
MAX_PAGES = 1000


class ListTooLong(Exception):
    pass


async def list_tools(connection: Connection) -> list[Any]:
    tools = await _every_page(connection.link)
    if connection.mirrors:
        connection.mirrored_arguments = _mirrored_arguments(tools)
    return tools


async def _every_page(link: Link) -> list[Any]:
    """Or an error, because a partial list would retire tools."""
    tools: list[Any] = []
    cursor, size = None, 0
    for _ in range(MAX_PAGES):
        page = await link.ask(Request("tools/list", {"cursor": cursor} if cursor else {}))
        listed, cursor = page.get("tools"), page.get("nextCursor")
        if not (isinstance(listed, list) and isinstance(cursor, str | None)):
            raise Garbled
        tools += listed
        if len(tools) > MAX_TOOLS or (size := size + len(to_json(listed))) > MAX_MESSAGE_BYTES:
            break
        if not cursor:
            return tools
    raise ListTooLong


def _mirrored_arguments(tools: list[Any]) -> MirroredArguments:
    wanted: MirroredArguments = {}
    for tool in tools:
        match tool:
            case {"name": str(name), "inputSchema": dict(schema)}:
                if (paths := x_mcp_header_map(schema)) and not find_invalid_x_mcp_header(schema):
                    wanted[name] = paths
    return wanted
