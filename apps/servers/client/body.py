"""The body of a server's HTTP answer, as the SDK may read it."""

import asyncio
import zlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import cast

import anyio
import httpx2
from mcp.shared._per_request_error import PerRequestError

from apps.servers.client.intake import Excessive, Framing, Intake
from apps.servers.client.limits import MAX_MESSAGE_BYTES, MAX_MESSAGE_VALUES
from apps.servers.client.places import Source

EXCERPT_BYTES = 16_000
DRAIN_SECONDS = 0.25
DRAIN_CHUNKS = 8
INFLATE_BYTES = 64 * 1024

EXCESSES = {
    "bytes": f"the answer is larger than {MAX_MESSAGE_BYTES >> 20} MiB",
    "values": f"the answer holds more than {MAX_MESSAGE_VALUES:,} values",
    "seconds": "the answer did not end in time",
}


class LinkLost(PerRequestError):
    """The request may have arrived, and no whole answer came back."""


class _Body(httpx2.AsyncByteStream, ABC):
    def __init__(self, response: httpx2.Response) -> None:
        self._stream = cast(httpx2.AsyncByteStream, response.stream)
        self._chunks = aiter(self._stream)
        self._ended = False
        # Some servers compress unasked. httpx2 would unpack any amount at once.
        is_packed = response.headers.pop("content-encoding", "").lower() in ("gzip", "deflate")
        self._inflater = zlib.decompressobj(zlib.MAX_WBITS + 32) if is_packed else None

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    @abstractmethod
    async def __anext__(self) -> bytes: ...

    async def _next_chunk(self) -> bytes:
        if self._inflater is None:
            return await self._next_raw_chunk()
        while not self._inflater.eof:
            await asyncio.sleep(0)
            try:
                chunk = self._inflater.decompress(self._inflater.unconsumed_tail, INFLATE_BYTES)
                if not chunk and (packed := await self._next_raw_chunk()):
                    chunk = self._inflater.decompress(packed, INFLATE_BYTES)
            except zlib.error:
                raise httpx2.DecodingError("The answer cannot be unpacked") from None
            if chunk or self._ended:
                return chunk
        return b""

    async def _next_raw_chunk(self) -> bytes:
        chunk = b""
        try:
            with suppress(StopAsyncIteration):
                while not (chunk or self._ended):
                    chunk = await anext(self._chunks)
        finally:
            self._ended = not chunk
        return chunk

    async def aclose(self) -> None:
        # The SDK closes an event stream as soon as it has the result. Unless the last bytes are read, the socket
        # is thrown away and every call pays for a new one.
        try:
            if not self._ended:
                with anyio.move_on_after(DRAIN_SECONDS), suppress(httpx2.HTTPError):
                    for _ in range(DRAIN_CHUNKS):
                        await self._next_raw_chunk()
        finally:
            await self._stream.aclose()


class Excerpt(_Body):
    """The start of a body that carries no result: an error's, a redirect's or a receipt's."""

    _left = EXCERPT_BYTES

    async def __anext__(self) -> bytes:
        if not self._left or not (chunk := (await self._next_chunk())[: self._left]):
            raise StopAsyncIteration
        self._left -= len(chunk)
        return chunk


class Messages(_Body):
    """Hands on an event stream in whole events, and anything else in one piece."""

    def __init__(
        self, response: httpx2.Response, source: Source, seconds: float, on_end: Callable[[], None] | None
    ) -> None:
        super().__init__(response)
        is_events = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        self.intake = Intake(self._next_chunk, Framing.EVENTS if is_events else Framing.WHOLE, source, seconds)
        self._on_end = on_end

    async def __anext__(self) -> bytes:
        messages = []
        try:
            messages = await self.intake.messages()
        except Excessive as excess:
            raise LinkLost(EXCESSES[excess.limit]) from None
        finally:
            if not messages:
                self.intake.close()
                if self._on_end:
                    self._on_end()
        if not messages:
            raise StopAsyncIteration
        ending = self.intake.framing.value
        return ending.join([*messages, b""]) if ending else messages[0]
