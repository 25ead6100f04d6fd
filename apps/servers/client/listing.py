"""Reads a server's whole tool list, as the server wrote it."""

from typing import Any

from mcp import Client
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic_core import to_json

from apps.servers.client.limits import MAX_MESSAGE_BYTES

MAX_TOOLS = 5000
MAX_PAGES = 1000

_RAW = "interlock/rawTools"


class ListTooLong(Exception):
    pass


async def keep_raw_tools(message: Any, call_next: Any) -> dict[str, Any]:
    """Client middleware. The SDK refuses a whole page for one odd tool, so the list passes it by in `_meta`."""
    result: dict[str, Any] = await call_next(message)
    if message.method != "tools/list" or not isinstance(tools := result.get("tools"), list):
        return result
    # It needs the schemas only since 2026-07-28, to mirror `x-mcp-header` arguments.
    modern = message.context.protocol_version in MODERN_PROTOCOL_VERSIONS
    plain = [
        {
            "name": tool["name"],
            "inputSchema": {"type": "object", "properties": tool["inputSchema"].get("properties", {})},
        }
        for tool in tools
        if modern and isinstance(tool, dict) and isinstance(tool.get("name"), str)
        if isinstance(tool.get("inputSchema"), dict)
    ]
    return {**result, "tools": plain, "_meta": {_RAW: tools}}


async def list_tools(client: Client) -> list[Any]:
    """Every page or an error, because a partial list would retire tools."""
    tools: list[Any] = []
    cursor, size = None, 0
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        listed = (page.meta or {})[_RAW]
        tools += listed
        if len(tools) > MAX_TOOLS or (size := size + len(to_json(listed))) > MAX_MESSAGE_BYTES:
            break
        if not (cursor := page.next_cursor):
            return tools
    raise ListTooLong
