"""Since 2026-07-28 a tool may want arguments repeated in headers. The SDK learns which from the list of tools."""

import asyncio
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from django.db.models import TextField
from django.db.models.functions import Cast
from mcp.shared.inbound import x_mcp_header_map
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from apps.core import loop
from apps.servers.client.connection import Connection
from apps.servers.client.listing import list_tools
from apps.servers.models import Tool

LEARN_SECONDS = 5

_lessons: WeakKeyDictionary[Connection, asyncio.Task[None]] = WeakKeyDictionary()


async def learn(connection: Connection) -> None:
    """Before a connection's first call. A server that wants no such headers is not asked."""
    if connection.child or connection.client.protocol_version not in MODERN_PROTOCOL_VERSIONS:
        return
    if connection not in _lessons:
        _lessons[connection] = loop.spawn(_learn(connection))
    if not _lessons[connection].done():
        await asyncio.shield(_lessons[connection])


async def relearn(connection: Connection, tool_name: str) -> bool:
    """After the server missed a header. Whether this tool wants any."""
    for tool in await _listed(connection):
        if isinstance(tool, dict) and tool.get("name") == tool_name:
            return bool(x_mcp_header_map(tool.get("inputSchema")))
    return False


async def _learn(connection: Connection) -> None:
    tools = Tool.objects.filter(server=connection.target.id).annotate(schema=Cast("input_schema", TextField()))
    # A call that then lacks a header is refused, and sent again with it.
    with suppress(Exception):
        async with asyncio.timeout(LEARN_SECONDS):
            if await loop.in_thread(tools.filter(schema__contains='"x-mcp-header"').exists):
                await _listed(connection)


async def _listed(connection: Connection) -> list[Any]:
    # An error of the list's own must not be taken for the call's.
    with suppress(Exception):
        return await list_tools(connection.client)
    return []
