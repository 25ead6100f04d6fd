"""Large messages take turns on the event loop, so that a small call never queues behind many of them.

Parsing or encoding megabytes holds the interpreter, in a thread as much as on the loop. So such steps go one at a
time, and each is followed by a rest as long as itself, in which everything else runs. After a quiet spell the
first few steps need no rest, so a large message that comes alone is not slowed.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from apps.core import loop

LARGE_BYTES = 128 * 1024
# While work under way holds this much, no further large message is taken in.
MAX_HELD_BYTES = 32 * 1024 * 1024
# A value in a structure costs about as much to handle as this many bytes of text.
BYTES_PER_VALUE = 64
MAX_REST_SECONDS = 0.25
# The most rest that quiet spells can stand in for.
MAX_SAVED_SECONDS = 0.05
SLICE_SECONDS = 0.005

_under_way: deque[asyncio.Future[None]] = deque()
# In the order in which the owners are served.
_arriving: dict[Hashable, deque[asyncio.Future[None]]] = {}
_held = 0
_busy = False
# Each step moves this on by itself and its rest.
_rested_at = 0.0
_kept: asyncio.Future[None] | None = None


def is_large(value: Any, size: int = LARGE_BYTES) -> bool:
    """For decoded JSON. It looks no further than it must."""
    left, values = size, [value]
    while values and left > 0:
        item = values.pop()
        if isinstance(item, str):
            left -= len(item)
        elif isinstance(item, dict | list) and (left := left - len(item) * BYTES_PER_VALUE) > 0:
            values += [*item, *item.values()] if isinstance(item, dict) else item
    return left <= 0


async def admit(owner: Hashable) -> None:
    """Wait for a turn to parse a large message that has just arrived. Owners are served in rotation."""
    await _take_turn(_arriving.setdefault(owner, deque()))


async def pace() -> None:
    """Wait for a turn to do a further step with a large message. These go first, since they end by freeing it."""
    await _take_turn(_under_way)


class Pacer:
    """For work in many small steps, whose number nobody knows ahead. Each slice after the first takes a turn."""

    def __init__(self) -> None:
        self._began = time.monotonic()

    async def step(self) -> None:
        if time.monotonic() - self._began > SLICE_SECONDS:
            await pace()
            self._began = time.monotonic()


@contextmanager
def keeping_turn() -> Iterator[None]:
    """Right after `admit` or `pace`, for a step that is done in a thread."""
    global _kept
    _kept = kept = asyncio.get_running_loop().create_future()
    try:
        yield
    finally:
        kept.set_result(None)


@contextmanager
def turn_in_thread(size: int, owner: Hashable | None = None) -> Iterator[None]:
    """For a view's own step, if `size` is large. With an `owner` the message has just arrived."""
    with ExitStack() as leaving:
        if size >= LARGE_BYTES:
            kept = loop.run(_keep(pace() if owner is None else admit(owner)))
            leaving.callback(loop.call_soon, kept.close)
        yield


@contextmanager
def holding(size: int) -> Iterator[None]:
    """Count bytes that wait in memory for something of our own, such as a write to the database."""
    global _held
    _held += size
    try:
        yield
    finally:
        _held -= size
        _give_turn()


async def _keep(turn: Awaitable[None]) -> ExitStack:
    await turn
    kept = ExitStack()
    kept.enter_context(keeping_turn())
    return kept


async def _take_turn(queue: deque[asyncio.Future[None]]) -> None:
    """The turn lasts until the caller next waits for something."""
    turn = asyncio.get_running_loop().create_future()
    queue.append(turn)
    _give_turn()
    await turn


def _give_turn() -> None:
    global _busy
    while not _busy and (turn := _next_in_line()):
        if not turn.cancelled():
            _busy = True
            turn.set_result(None)
            # This runs right after the step, which set_result has put before it.
            turn.get_loop().call_soon(_rest, time.monotonic())


def _next_in_line() -> asyncio.Future[None] | None:
    if _under_way:
        return _under_way.popleft()
    if not _arriving or _held >= MAX_HELD_BYTES:
        return None
    owner = next(iter(_arriving))
    queue = _arriving.pop(owner)
    if len(queue) > 1:
        _arriving[owner] = queue
    return queue.popleft()


def _rest(began: float) -> None:
    global _rested_at
    if _kept and not _kept.done():
        _kept.add_done_callback(lambda _: _rest(began))
        return
    now = time.monotonic()
    _rested_at = max(_rested_at, began - MAX_SAVED_SECONDS) + now - began + min(now - began, MAX_REST_SECONDS)
    asyncio.get_running_loop().call_later(_rested_at - now, _end_rest)


def _end_rest() -> None:
    global _busy
    _busy = False
    _give_turn()
