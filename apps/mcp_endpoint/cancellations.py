"""A handshake-era client cancels with a second request, which may reach another web process."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from redis import RedisError

from apps.core import loop
from apps.core.net import redis
from apps.gateway.snapshot import KeyEntry
from apps.mcp_endpoint.exchange import Exchange

logger = logging.getLogger(__name__)

CHANNEL = "mcp:cancelled"
RECONNECT_SECONDS = 1.0

_running: dict[str, set[Callable[[], None]]] = {}
_listener: asyncio.Task[None] | None = None


def request_name(exchange: Exchange, key: KeyEntry, request_id: Any) -> str:
    """Clients that share a key number their requests alike, and the session id tells them apart."""
    return json.dumps([key.id, exchange.headers.get("mcp-session-id"), request_id])


def listen(name: str, on_cancel: Callable[[], None]) -> None:
    global _listener
    _listener = _listener or loop.spawn(_listen())
    _running.setdefault(name, set()).add(on_cancel)


def forget(name: str, on_cancel: Callable[[], None]) -> None:
    _running[name].remove(on_cancel)
    if not _running[name]:
        del _running[name]


async def cancel(name: str) -> None:
    if not _cancel_here(name):
        with suppress(RedisError, OSError):
            await redis.async_client().publish(CHANNEL, name)


def _cancel_here(name: str) -> bool:
    for on_cancel in _running.get(name, ()):
        on_cancel()
    return name in _running


async def _listen() -> None:
    while True:
        try:
            async with redis.async_client().pubsub(ignore_subscribe_messages=True) as subscription:
                await subscription.subscribe(CHANNEL)
                while True:
                    if message := await subscription.get_message(timeout=60):
                        _cancel_here(message["data"].decode())
        except (RedisError, OSError) as error:
            logger.debug("Not hearing of cancellations: %r", error)
            await asyncio.sleep(RECONNECT_SECONDS)
