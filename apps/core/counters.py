"""Counters that all processes share through Redis. While Redis is away, each process counts for itself."""

import asyncio
import logging
import math
import time
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from redis import RedisError

from apps.core.net import redis

HOUR = 3600

logger = logging.getLogger(__name__)

REDIS_TIMEOUT_SECONDS = 1.0
REDIS_REST_SECONDS = 5.0
PRUNE_SECONDS = 60

# KEYS are pairs of a counter and the one that is added to it. ARGV is the period, the least and the most to take, and
# the limits. Returns how much it took, the milliseconds for which that holds, and which counter is full, if one is.
TAKE = """
local period, least, taken = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local lasts = period
for i = 1, #KEYS / 2 do
    local counts = redis.call('MGET', KEYS[2 * i - 1], KEYS[2 * i])
    taken = math.min(taken, ARGV[3 + i] - (counts[1] or 0) - (counts[2] or 0))
    if taken < least then
        local left = math.max(redis.call('PTTL', KEYS[2 * i - 1]), redis.call('PTTL', KEYS[2 * i]))
        return {0, left > 0 and left or period, i}
    end
end
for i = 1, #KEYS, 2 do
    if redis.call('INCRBY', KEYS[i], taken) == taken then redis.call('PEXPIRE', KEYS[i], period) end
    lasts = math.min(lasts, redis.call('PTTL', KEYS[i]))
end
return {taken, lasts, 0}"""


class Counter(NamedTuple):
    name: str
    limit: int
    # Another counter whose count is held against the limit too, and is left as it is.
    plus: str = "calls:none"


class Taken(NamedTuple):
    amount: int
    # Until the first of the periods ends, or until the full counter has room again.
    seconds: float
    full: Counter | None


class Window(Protocol):
    ends: float


K = TypeVar("K")
W = TypeVar("W", bound=Window)


class Windows(Generic[K, W]):
    """Values that are forgotten when their time ends."""

    def __init__(self) -> None:
        self._windows: dict[K, W] = {}
        self._prune_at = 0.0

    def __len__(self) -> int:
        return len(self._windows)

    def get(self, name: K) -> W | None:
        window = self._windows.get(name)
        return window if window and window.ends > time.monotonic() else None

    def put(self, name: K, window: W) -> None:
        if (now := time.monotonic()) >= self._prune_at:
            self._windows = {name: window for name, window in self._windows.items() if window.ends > now}
            self._prune_at = now + PRUNE_SECONDS
        self._windows[name] = window


@dataclass(slots=True)
class OwnCount:
    ends: float
    count: int = 0


_own_counts: Windows[str, OwnCount] = Windows()
_redis_rests_until = 0.0


async def take(counters: tuple[Counter, ...], period: int, *, least: int, most: int) -> Taken:
    """Add the same amount to all the counters, or to none if one has no room for `least`."""
    global _redis_rests_until
    if time.monotonic() >= _redis_rests_until:
        names = [name for counter in counters for name in (counter.name, counter.plus)]
        command = ("EVAL", TAKE, len(names), *names, period * 1000, least, most, *(each.limit for each in counters))
        try:
            async with asyncio.timeout(REDIS_TIMEOUT_SECONDS):
                amount, milliseconds, full = await redis.async_client().execute_command(*command)
            return Taken(amount, milliseconds / 1000, counters[full - 1] if full else None)
        except (RedisError, OSError) as error:
            logger.warning("Counting calls in this process, because Redis does not answer: %r", error)
            _redis_rests_until = time.monotonic() + REDIS_REST_SECONDS
    return _take_here(counters, period, least)


def _take_here(counters: tuple[Counter, ...], period: int, amount: int) -> Taken:
    now = time.monotonic()
    for counter in counters:
        counts = [count for name in (counter.name, counter.plus) if (count := _own_counts.get(name))]
        if sum(own.count for own in counts) + amount > counter.limit:
            return Taken(0, max((own.ends - now for own in counts), default=period), counter)
    for counter in counters:
        own = _own_counts.get(counter.name) or OwnCount(now + period)
        own.count += amount
        _own_counts.put(counter.name, own)
    return Taken(amount, period, None)


@dataclass(frozen=True, slots=True)
class HourlyCap:
    name: str
    per_hour: int

    async def spend(self, user_id: int, size: int) -> int | None:
        """None if `size` was there to spend. Otherwise nothing is spent, and this gives the seconds to wait."""
        if not size:
            return None
        counter = Counter(f"calls:{self.name}-cap:{user_id}", self.per_hour)
        taken = await take((counter,), HOUR, least=size, most=size)
        return math.ceil(taken.seconds) if taken.full else None
