"""Which processes are alive in each role. A worker's role is its queue."""

import os
import socket
import threading
import time
from contextlib import suppress
from typing import cast

from redis import RedisError

from apps.core.net.redis import sync_client

TURNS, TASKS, BEAT = "celery", "tasks", "beat"
EVERY_SECONDS = 2
SILENT_AFTER_SECONDS = 10


def key(role: str) -> str:
    return f"interlock:alive:{role}"


def announce(role: str) -> None:
    with suppress(RedisError):
        sync_client().zadd(key(role), {_this_process(): time.time()})
        sync_client().zremrangebyscore(key(role), 0, time.time() - SILENT_AFTER_SECONDS)


def keep_announcing(role: str, stopped: threading.Event) -> None:
    announce(role)
    while not stopped.wait(EVERY_SECONDS):
        announce(role)
    with suppress(RedisError):
        sync_client().zrem(key(role), _this_process())


def count(role: str, *, here: bool = False) -> int:
    """On all machines, or on this one."""
    try:
        names = cast(list[bytes], sync_client().zrangebyscore(key(role), time.time() - SILENT_AFTER_SECONDS, "+inf"))
    except RedisError:
        return 0
    return sum(not here or name.decode().rpartition(":")[0] == socket.gethostname() for name in names)


def live_workers() -> int:
    """Those that run turns."""
    return count(TURNS)


def _this_process() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"
