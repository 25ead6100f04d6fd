"""The HTTP client under both HTTP transports.

The SDK folds every HTTP failure into one error, and over SSE leaves the caller waiting. Whether a tool may have run
depends on the difference, so failures leave here as errors that the SDK hands to the caller unchanged.
"""

import asyncio
import re
from collections import deque
from collections.abc import Callable
from contextlib import aclosing, suppress
from contextvars import ContextVar
from typing import Any

import httpx2
from mcp.client._message_kind import MESSAGE_KIND_EXTENSION
from mcp.client.oauth import AuthorizationRequiredError
from mcp.shared._per_request_error import PerRequestError
from mcp.shared.exceptions import MCPError
from mcp.types import INTERNAL_ERROR, ErrorData, JSONRPCError, jsonrpc_message_adapter

from apps.core.net.outbound import guarded_transport
from apps.servers.client.body import Excerpt, LinkLost, Messages
from apps.servers.client.chatter import ERRAND_SECONDS, Allowance
from apps.servers.client.places import Source
from apps.servers.models.choices import Transport
from apps.servers.target import ServerTarget

CONNECT_SECONDS = 10
# Notifications are posted in line with requests, so one that hangs holds up the rest.
NOTIFICATION_SECONDS = 10
# Node and uvicorn close an idle socket after 5 s. A call sent at that very moment would end as unknown.
KEEP_ALIVE_SECONDS = 4

# In an answer that is too long or too odd to parse.
_NAMES_REQUEST = re.compile(rb'(?s)\A(?=.*"jsonrpc").*"id"\s*:\s*\d')

# For whom a request is made, on a connection that everyone shares.
calling_user: ContextVar[int | None] = ContextVar("calling_user", default=None)


class Unreachable(PerRequestError):
    """No socket could be opened, so nothing was sent. The cause is httpx2's error."""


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


class McpHttp(httpx2.AsyncClient):
    def __init__(
        self,
        target: ServerTarget,
        source: Source,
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
            # A hook, because OAuth reads an answer before `send` sees it.
            event_hooks={"response": [self._bound_body]},
        )
        self._source, self._seconds = source, target.timeout_seconds
        self._sse_stream: Messages | None = None
        self.is_sse = target.transport == Transport.SSE
        self.access_tokens: deque[str] = deque(maxlen=2)
        self._on_answer, self._on_end = on_answer, on_end
        self._in_session, self._stream_answered = False, asyncio.Event()

    async def standalone_stream_tried(self) -> None:
        """Wait for the GET that the SDK sends after the handshake, if the server gave it a session."""
        if self._in_session:
            await self._stream_answered.wait()

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        posting = request.method == "POST"
        if request.method == "GET" or request.headers.get("mcp-method") == "subscriptions/listen":
            request.extensions["timeout"] = {**request.extensions["timeout"], "read": None}
        elif not _awaits_answer(request):
            request.extensions["timeout"] = httpx2.Timeout(NOTIFICATION_SECONDS).as_dict()
        if not _awaits_answer(request) and request.method != "DELETE":
            await Allowance(self._source).spend(ERRAND_SECONDS)
        elif self._sse_stream:
            self._sse_stream.intake.allowance.expect_answer()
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
            if request.method == "GET":
                self._stream_answered.set()
            if self.auth and (token := request.headers.get("authorization", "")[7:]) not in self.access_tokens:
                self.access_tokens.append(token)
        self._on_answer()
        self._in_session |= response.is_success and "mcp-session-id" in response.headers
        if response.status_code >= 400 and (posting or self.is_sse):
            in_session = posting and (self.is_sse or "mcp-session-id" in request.headers)
            raise HttpRefusal(response, await _start_of(response), in_session=in_session)
        return response

    async def _bound_body(self, response: httpx2.Response) -> None:
        if not response.is_success or response.status_code == 202:
            response.stream = Excerpt(response)
        elif self.is_sse and response.request.method == "GET":
            response.stream = self._sse_stream = Messages(response, self._source, self._seconds, self._on_end)
        elif _awaits_answer(response.request):
            source = Source(self._source.server_id, self._source.user_id or calling_user.get())
            response.stream = body = Messages(response, source, self._seconds, None)
            body.intake.allowance.expect_answer()
        else:
            response.stream = Messages(response, self._source, self._seconds, None)


def _awaits_answer(request: httpx2.Request) -> bool:
    return request.extensions.get(MESSAGE_KIND_EXTENSION) == "request"


async def _start_of(response: httpx2.Response) -> bytes:
    body = b""
    async with aclosing(response):
        with suppress(httpx2.HTTPError):
            async for chunk in response.aiter_bytes():
                body += chunk
    return body
