"""Paces whatever servers send beyond the answers that were asked for, so that no flood can fill the event loop.

Each thing that is read takes some seconds from a clock that the whole process shares, about ten times what it costs.
Servers take turns at that clock, and so do the users of one server.
"""

import asyncio
import time
from collections.abc import Hashable
from weakref import WeakValueDictionary

from apps.servers.client.places import Source

MESSAGE_SECONDS = 1 / 1000
READ_SECONDS = 1 / 2000
LINE_SECONDS = 1 / 100_000
BYTE_SECONDS = 1 / (16 << 20)
# A request that the server brings about: the answer to its ping, or reopening a stream that it ended.
ERRAND_SECONDS = 1 / 100

# What each request may bring back without a wait, and how much of that a stream can save up.
ANSWER_SECONDS = 0.015
MAX_SAVED_SECONDS = 1.0
BURST_SECONDS = 0.25
TURN_SECONDS = 0.01

_booked_until = 0.0
_lines: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


class Allowance:
    """What one stream may say."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._saved = 0.0

    def expect_answer(self) -> None:
        self._saved = min(self._saved + ANSWER_SECONDS, MAX_SAVED_SECONDS)

    def covers(self, seconds: float) -> bool:
        """Whether `spend` would return at once."""
        return seconds <= self._saved + min(max(time.monotonic() - _booked_until, 0), BURST_SECONDS)

    async def spend(self, seconds: float) -> None:
        seconds, self._saved = seconds - self._saved, max(self._saved - seconds, 0)
        while seconds > 0:
            async with _line(self.source), _line(self.source.server_id):
                await _book(min(seconds, TURN_SECONDS))
            seconds -= TURN_SECONDS


def _line(owner: Hashable) -> asyncio.Lock:
    return _lines.setdefault(owner, asyncio.Lock())


async def _book(seconds: float) -> None:
    global _booked_until
    now = time.monotonic()
    _booked_until = max(_booked_until, now - BURST_SECONDS) + seconds
    await asyncio.sleep(_booked_until - now)
