"""The HTTP client under both HTTP transports.

The SDK folds every HTTP failure into one error, and over SSE leaves the caller waiting. Whether a tool may have run
depends on the difference, so failures leave here as errors that the SDK hands to the caller unchanged.
"""

import re
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from typing import Any, cast

import anyio
import httpx2
from mcp.client._message_kind import MESSAGE_KIND_EXTENSION
from mcp.client.oauth import AuthorizationRequiredError
from mcp.shared._per_request_error import PerRequestError
from mcp.shared.exceptions import MCPError
from mcp.types import INTERNAL_ERROR, ErrorData, JSONRPCError, jsonrpc_message_adapter

from apps.core.http import guarded_transport
from apps.servers.client.limits import MAX_MESSAGE_BYTES
from apps.servers.client.text import without_half_characters
from apps.servers.models.choices import Transport
from apps.servers.target import ServerTarget

CONNECT_SECONDS = 10
# Notifications are posted in line with requests, so one that hangs holds up the rest.
NOTIFICATION_SECONDS = 10
# Node and uvicorn close an idle socket after 5 s. A call sent at that very moment would end as unknown.
KEEP_ALIVE_SECONDS = 4
ERROR_BODY_BYTES = 16_000
DRAIN_SECONDS = 0.25

# In an answer that is too long or too odd to parse.
_NAMES_REQUEST = re.compile(rb'(?s)\A(?=.*"jsonrpc").*"id"\s*:\s*\d')


class Unreachable(PerRequestError):
    """No socket could be opened, so nothing was sent. The cause is httpx2's error."""


class LinkLost(PerRequestError):
    """The request may have arrived, and no whole answer came back."""


class HttpRefusal(MCPError, PerRequestError):
    """A 4xx or 5xx answer to a POST. As an MCPError it lets the SDK fall back to the older handshake."""

    def __init__(self, response: httpx2.Response, body: bytes, *, in_session: bool) -> None:
        self.status = response.status_code
        self.reply: JSONRPCError | None = None
        with suppress(ValueError):
            parsed = jsonrpc_message_adapter.validate_json(body, by_name=False)
            self.reply = parsed if isinstance(parsed, JSONRPCError) else None
        text = "" if "html" in response.headers.get("content-type", "") else body.decode(errors="replace").strip()
        error = self.reply.error if self.reply else ErrorData(code=INTERNAL_ERROR, message=text)
        super().__init__(error.code, error.message, error.data)
        # An error with the request's id may come from the tool's handler, whatever its status.
        self.answers_request = str(self.reply.id).isdigit() if self.reply else bool(_NAMES_REQUEST.search(body))
        # The specification says 404. Servers that follow the TypeScript SDK's examples say 400.
        self.doubts_session = in_session and (
            self.status == 404 or (self.status == 400 and "session" in error.message.lower())
        )
        self.session_lost = self.doubts_session and not self.answers_request


class _Body(httpx2.AsyncByteStream):
    """Hands on an event stream in whole lines, and anything else in one piece."""

    def __init__(self, response: httpx2.Response, on_end: Callable[[], None] | None) -> None:
        self.stream = cast(httpx2.AsyncByteStream, response.stream)
        self.chunks = aiter(self.stream)
        self.on_end = on_end
        self.is_events = response.headers.get("content-type", "").startswith("text/event-stream")
        self.is_compressed = response.headers.get("content-encoding", "identity") != "identity"
        self.held = bytearray()
        self.ended = False

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        while chunk := await self._next_chunk():
            if self.is_compressed:
                return chunk
            self.held += chunk
            if len(self.held) > MAX_MESSAGE_BYTES:
                raise LinkLost(f"the answer is larger than {MAX_MESSAGE_BYTES >> 20} MiB")
            if self.is_events and (cut := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1):
                return self._take(len(self.held) - len(chunk) + cut)
        if not self.held:
            raise StopAsyncIteration
        return self._take(len(self.held))

    def _take(self, size: int) -> bytes:
        taken = bytes(self.held[:size])
        del self.held[:size]
        return without_half_characters(taken)

    async def _next_chunk(self) -> bytes:
        chunk = b""
        try:
            while not (chunk or self.ended):
                chunk = await anext(self.chunks)
        except StopAsyncIteration:
            pass
        finally:
            self.ended = not chunk
            if self.ended and self.on_end:
                self.on_end()
        return chunk

    async def aclose(self) -> None:
        # The SDK closes an event stream as soon as it has the result. Unless the last bytes are read, the socket
        # is thrown away and every call pays for a new one.
        try:
            if not self.ended:
                with anyio.move_on_after(DRAIN_SECONDS), suppress(httpx2.HTTPError):
                    while await self._next_chunk():
                        pass
        finally:
            await self.stream.aclose()


class McpHttp(httpx2.AsyncClient):
    def __init__(
        self,
        target: ServerTarget,
        auth: httpx2.Auth | None,
        *,
        on_answer: Callable[[], None],
        on_end: Callable[[], None],
    ) -> None:
        super().__init__(
            transport=guarded_transport(target.endpoint, keep_alive_seconds=KEEP_ALIVE_SECONDS),
            # A little longer than a call may take: it only frees the socket of one that was given up.
            timeout=httpx2.Timeout(target.timeout_seconds + 15, connect=CONNECT_SECONDS),
            headers={"Accept-Encoding": "identity", **target.headers},
            auth=auth,
        )
        self.is_sse = target.transport == Transport.SSE
        self.access_tokens: deque[str] = deque(maxlen=2)
        self._on_answer, self._on_end = on_answer, on_end

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        posting = request.method == "POST"
        if request.method == "GET" or request.headers.get("mcp-method") == "subscriptions/listen":
            request.extensions["timeout"] = {**request.extensions["timeout"], "read": None}
        elif request.extensions.get(MESSAGE_KIND_EXTENSION) != "request":
            request.extensions["timeout"] = httpx2.Timeout(NOTIFICATION_SECONDS).as_dict()
        try:
            response = await super().send(request, **options)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise Unreachable from error
        except httpx2.RequestError as error:
            raise LinkLost("the connection was lost") from error
        except AuthorizationRequiredError:
            self._on_answer()
            raise
        finally:
            if self.auth and (token := request.headers.get("authorization", "")[7:]) not in self.access_tokens:
                self.access_tokens.append(token)
        self._on_answer()
        if response.status_code >= 400 and (posting or self.is_sse):
            in_session = posting and (self.is_sse or "mcp-session-id" in request.headers)
            raise HttpRefusal(response, await _start_of(response), in_session=in_session)
        if response.status_code == 200:
            carries_session = self.is_sse and not posting
            response.stream = _Body(response, self._on_end if carries_session else None)
        return response


async def _start_of(response: httpx2.Response) -> bytes:
    body = b""
    async with aclosing(response):
        with suppress(httpx2.HTTPError):
            async for chunk in response.aiter_bytes():
                if len(body := body + chunk) > ERROR_BODY_BYTES:
                    break
    return body
