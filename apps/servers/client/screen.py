"""Stands between a transport and the SDK's session, which would start a task for every message that it is given."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse, RequestId

HEARD = {
    "notifications/cancelled",
    "notifications/progress",
    "notifications/subscriptions/acknowledged",
    "notifications/tools/list_changed",
}
MAX_UNANSWERED = 32
# A reply repeats these.
MAX_NAME_LENGTH = 200


@asynccontextmanager
async def screened(transport: Any) -> AsyncIterator[tuple[Any, Any]]:
    async with transport as (incoming, outgoing):
        unanswered: set[RequestId | None] = set()
        yield _Incoming(incoming, unanswered), _Outgoing(outgoing, unanswered)


class _Stream:
    def __init__(self, stream: Any, unanswered: set[RequestId | None]) -> None:
        self.stream, self.unanswered = stream, unanswered

    async def aclose(self) -> None:
        await self.stream.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()


class _Incoming(_Stream):
    _last: object = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage:
        # The session has passed the last result on, but would keep it in memory for as long as it is idle.
        if isinstance(self._last, JSONRPCResponse):
            self._last.result = {}
        while True:
            item = await anext(self.stream)
            if isinstance(item, SessionMessage) and self._admit(item.message):
                self._last = item.message
                return item

    def _admit(self, message: object) -> bool:
        match message:
            case JSONRPCNotification(method=method, params=params):
                # A request that is cancelled gets no answer.
                if method == "notifications/cancelled" and isinstance(
                    name := (params or {}).get("requestId"), int | str
                ):
                    self.unanswered.discard(name)
                return method in HEARD
            case JSONRPCRequest(id=name, method=method):
                crowded = name in self.unanswered or len(self.unanswered) >= MAX_UNANSWERED
                if crowded or len(f"{name}{method}") > MAX_NAME_LENGTH:
                    return False
                self.unanswered.add(name)
        return True


class _Outgoing(_Stream):
    async def send(self, item: SessionMessage, /) -> None:
        try:
            await self.stream.send(item)
        finally:
            if isinstance(item.message, JSONRPCResponse | JSONRPCError):
                self.unanswered.discard(item.message.id)
