"""Redis holds only what can be lost: wake-ups, broadcasts, counters and heartbeats."""

from functools import cache

import redis
import redis.asyncio
from django.conf import settings

MAX_CONNECTIONS = 50


@cache
def sync_client() -> redis.Redis:
    return redis.Redis.from_pool(
        redis.BlockingConnectionPool.from_url(settings.REDIS_URL, max_connections=MAX_CONNECTIONS)
    )


@cache
def async_client() -> redis.asyncio.Redis:
    """For use on the process's loop only."""
    return redis.asyncio.Redis.from_pool(
        redis.asyncio.BlockingConnectionPool.from_url(settings.REDIS_URL, max_connections=MAX_CONNECTIONS)
    )
