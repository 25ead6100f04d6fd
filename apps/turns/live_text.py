"""Text that a model is still writing: broadcast in coalesced deltas, and kept in Redis for late joiners."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import cast
from uuid import UUID

from redis import RedisError

from apps.core import loop
from apps.core.batching import Batcher
from apps.core.net.redis import async_client, sync_client
from apps.turns import broadcast

FLUSH_SECONDS = 0.04
# With many streams each is flushed more rarely, so that broadcasting never fills a worker or a web process.
DELTAS_PER_SECOND = 700
KEEP_SECONDS = 3600

# The expiry is set each time, because a Stop may have removed the key while its worker still writes.
KEEP = f"""
for i, key in ipairs(KEYS) do
    redis.call('HSET', key, ARGV[2 * i - 1], ARGV[2 * i])
    redis.call('EXPIRE', key, {KEEP_SECONDS})
end"""


@dataclass(frozen=True, slots=True)
class Piece:
    session_id: UUID
    block_id: str
    offset: int
    text: str


@dataclass(eq=False)
class LiveText:
    session_id: UUID
    block_id: str
    sent: int = 0
    started: bool = False
    unsent: str = ""

    async def add(self, text: str) -> None:
        self.unsent += text
        if self.started:
            _flusher.schedule(self)
        else:
            self.started = True
            await self.flush()

    def flush(self) -> asyncio.Future[None]:
        piece = Piece(self.session_id, self.block_id, self.sent, self.unsent)
        self.sent, self.unsent = self.sent + len(piece.text), ""
        return _sending.add(piece)

    def close(self) -> None:
        """`block.end` carries whatever is still unsent."""
        self.unsent = ""


class Flusher:
    def __init__(self) -> None:
        self._waiting: set[LiveText] = set()
        self._task: asyncio.Task[None] | None = None

    def schedule(self, block: LiveText) -> None:
        self._waiting.add(block)
        if self._task is None or self._task.done():
            self._task = loop.spawn(self._run())

    async def _run(self) -> None:
        pause = FLUSH_SECONDS
        while self._waiting:
            await asyncio.sleep(pause)
            blocks, self._waiting = self._waiting, set()
            if flushes := [block.flush() for block in blocks if block.unsent]:
                await asyncio.wait(flushes)
            pause = max(FLUSH_SECONDS, len(blocks) / DELTAS_PER_SECOND)


async def _send(pieces: list[Piece]) -> None:
    keys = [_key(piece.block_id) for piece in pieces]
    values = [value for piece in pieces for value in (piece.offset, piece.text.encode(errors="surrogatepass"))]
    with suppress(RedisError, OSError):
        await async_client().execute_command("EVAL", KEEP, len(keys), *keys, *values)
    for piece in pieces:
        delta = {"blockId": piece.block_id, "offset": piece.offset, "text": piece.text}
        broadcast.sessions().publish(piece.session_id, {"delta": delta})


async def _unlink(block_ids: list[str]) -> None:
    with suppress(RedisError, OSError):
        await async_client().unlink(*map(_key, block_ids))


_flusher = Flusher()
_sending: Batcher[Piece, None] = Batcher(_send, rest=0.005)
_unlinking: Batcher[str, None] = Batcher(_unlink, rest=0.1)


def text_so_far(block_id: str) -> str:
    """The block's text from its start, up to the first piece that Redis has lost."""
    try:
        pieces = cast(dict[bytes, bytes], sync_client().hgetall(_key(block_id)))
    except RedisError:
        return ""
    text = ""
    while piece := pieces.get(b"%d" % len(text)):
        text += piece.decode(errors="surrogatepass")
    return text


def forget(block_id: str) -> None:
    _unlinking.add(block_id)


def _key(block_id: str) -> str:
    return f"interlock:block:{block_id}"
