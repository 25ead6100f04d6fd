"""One long-lived session with a server. The SDK wants it opened and closed by one task, so each has an owner."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

import anyio
from django.utils import timezone
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from apps.core import loop
from apps.servers.client.http import McpHttp
from apps.servers.client.limits import HTTP_START_SECONDS, STDIO_START_SECONDS
from apps.servers.client.listing import keep_raw_tools
from apps.servers.client.places import Source
from apps.servers.client.screen import screened
from apps.servers.client.stdio import Child
from apps.servers.models.choices import Transport
from apps.servers.oauth.clients import auth_for
from apps.servers.redaction import Redactor
from apps.servers.target import ServerTarget

logger = logging.getLogger(__name__)

CLIENT_INFO = types.Implementation(name="interlock", title="Interlock", version="1")
DECLINED = types.ElicitResult(action="decline")
PING_SECONDS = 10
CLOSE_SECONDS = 5
# Spaces out the work that a server can cause by announcing changes without end.
CHANGE_PAUSE_SECONDS = 1
LISTEN_AGAIN_SECONDS = 30
# Some servers and proxies hold a stream's headers back until its first event.
LISTEN_START_SECONDS = 1

ToolsChanged = Callable[["Connection"], Awaitable[None]]

# By server: when it last announced a change of its tools, on any connection.
last_announcements: dict[int, float] = {}


class Connection:
    client: Client

    def __init__(self, target: ServerTarget, user_id: int | None, on_tools_changed: ToolsChanged) -> None:
        self.target, self.user_id = target, user_id
        self.is_open = False
        self.retired = False
        self.calls = 0
        self.opened_at = timezone.now()
        self.last_used = time.monotonic()
        self.error: BaseException | None = None
        self.child: Child | None = None
        self.reached = False
        self._http: McpHttp | None = None
        self._on_tools_changed = on_tools_changed
        self._contacted, self._settled, self._tools_changed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._pinging = False
        self._scope = anyio.CancelScope()
        self.owner = loop.spawn(self._own())

    @property
    def start_seconds(self) -> int:
        return STDIO_START_SECONDS if self.target.transport == Transport.STDIO else HTTP_START_SECONDS

    @property
    def redactor(self) -> Redactor:
        tokens = self._http and self._http.access_tokens
        return self.target.redactor.including(tokens) if tokens else self.target.redactor

    async def contacted(self) -> None:
        """Wait until the server was `reached`, or the attempt has failed."""
        await self._contacted.wait()

    async def opened(self) -> bool:
        """Wait for the handshake. If it failed, `error` says why."""
        await self._settled.wait()
        return self.is_open

    def release(self) -> None:
        self.calls -= 1
        if self.retired and not self.calls:
            self._scope.cancel()

    def retire(self) -> None:
        """Take no new calls, and close once those under way have ended."""
        self.retired = True
        if not self.calls:
            self._scope.cancel()

    def doubt(self) -> None:
        """A call timed out. If the whole server or link is stuck, later calls should not wait behind it."""
        if not self._pinging:
            self._pinging = True
            loop.spawn(self._ping())

    async def _ping(self) -> None:
        try:
            async with asyncio.timeout(PING_SECONDS):
                await self.client.session.send_request(types.PingRequest(), types.EmptyResult)
        except Exception as error:
            if isinstance(error, ConnectionClosedError) or not isinstance(error, MCPError):
                self.retire()
        finally:
            self._pinging = False

    async def _own(self) -> None:
        self._scope.deadline = anyio.current_time() + self.start_seconds
        try:
            with self._scope:
                await self._serve()
            if not self.is_open and not self._settled.is_set():
                self.error = TimeoutError()
        except Exception as error:
            self.error = _first_cause(error)
        finally:
            self.is_open, self.retired = False, True
            self._contacted.set()
            self._settled.set()

    async def _serve(self) -> None:
        try:
            await self._session("legacy" if self.target.transport == Transport.SSE else "auto")
        except Exception:
            # Some older servers exit when the first message they get is not `initialize`.
            if self._settled.is_set() or not (self.child and self.child.ended_by_itself):
                raise
            await self._session("legacy")

    async def _session(self, mode: str) -> None:
        async with AsyncExitStack() as stack:
            self.client = await stack.enter_async_context(
                Client(
                    screened(await self._transport(stack)),
                    mode=mode,
                    client_info=CLIENT_INFO,
                    cache=None,
                    # It would list the tools again on the first call, and run the server's schemas unguarded.
                    validate_tool_results=False,
                    elicitation_callback=_decline,
                    message_handler=self._on_message,
                    middleware=[keep_raw_tools],
                )
            )
            self._scope.deadline = float("inf")
            async with anyio.create_task_group() as group:
                listening = asyncio.Event()
                group.start_soon(self._listen, listening)
                if self.target.transport == Transport.STREAMABLE_HTTP:
                    # A first call could overtake the stream, and what the server then announces or asks is lost.
                    with anyio.move_on_after(LISTEN_START_SECONDS):
                        await listening.wait()
                self.is_open = True
                self._settled.set()
                await self._report_changes()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        target, source = self.target, Source(self.target.id, self.user_id)
        if target.transport == Transport.STDIO:
            self.child = Child(target, source, on_start=self._on_reached, on_end=self._on_end)
            return self.child
        # It bounds the size of events itself.
        http = self._http = McpHttp(
            target, source, auth_for(target, self.user_id), on_answer=self._on_reached, on_end=self._on_end
        )
        if target.transport == Transport.SSE:
            return sse_client(target.endpoint, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=None)
        stack.push_async_callback(_close, http)
        return streamable_http_client(
            target.endpoint, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        )

    def _on_reached(self) -> None:
        self.reached = True
        self._contacted.set()

    def _on_end(self) -> None:
        if self.is_open:
            self.retire()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._note_announcement()

    def _note_announcement(self) -> None:
        last_announcements[self.target.id] = time.monotonic()
        self._tools_changed.set()

    async def _listen(self, listening: asyncio.Event) -> None:
        """Since 2026-07-28 a server announces changes only to those who ask. Before, the SDK opens the stream."""
        tools = self.client.server_capabilities.tools
        if self.client.protocol_version not in MODERN_PROTOCOL_VERSIONS or not (tools and tools.list_changed):
            if self._http:
                await self._http.standalone_stream_tried()
            listening.set()
            return
        while True:
            with suppress(Exception):
                async with self.client.listen(tools_list_changed=True) as changes:
                    listening.set()
                    async for _ in changes:
                        self._note_announcement()
            listening.set()
            await anyio.sleep(LISTEN_AGAIN_SECONDS)

    async def _report_changes(self) -> None:
        while True:
            await self._tools_changed.wait()
            self._tools_changed.clear()
            try:
                await self._on_tools_changed(self)
            except Exception:
                logger.exception("Could not follow up a change of server %s", self.target.id)
            await anyio.sleep(CHANGE_PAUSE_SECONDS)


async def _decline(context: object, params: object) -> types.ElicitResult:
    return DECLINED


async def _close(http: McpHttp) -> None:
    with anyio.move_on_after(CLOSE_SECONDS, shield=True):
        await http.aclose()


def _first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
