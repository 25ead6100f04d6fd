"""`/readyz` for this web process, and `/healthz` for the whole installation. Neither waits long for a part."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

import psycopg
from django.db import Error as OrmError
from django.http import HttpRequest, JsonResponse
from redis import RedisError

from apps.core import loop
from apps.core.batching import Batcher
from apps.core.net import redis
from apps.core.observability.heartbeats import live_workers
from apps.gateway import database, snapshot

logger = logging.getLogger(__name__)

ANSWER_SECONDS = 3.0

# One more row may still fit in a page of a full disk. This makes the server create a file, of about 100 kB.
NEED_DISK = "SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, 8000)"
RECORD = """
INSERT INTO audit_callrecord (
    id, call_id, created_at, status, caller_name, caller_groups, agent_code, trace_id, server_code, tool_name,
    tool_hash, read_only, effect, policy_text, approver_name, reason, arguments, result, fingerprint
) VALUES (-pg_backend_pid(), gen_random_uuid(), now(), 'denied', '', '[]', '', '', '', '', '', true, '', '', '', '', '',
    '', '')"""

Check = Callable[[], Awaitable[object]]


def readyz(request: HttpRequest) -> JsonResponse:
    return _report({"database": _can_record})


def healthz(request: HttpRequest) -> JsonResponse:
    return _report({"database": _can_record, "redis": _redis_answers, "worker": _has_worker})


def _report(parts: dict[str, Check]) -> JsonResponse:
    failing = loop.run(_failing(parts))
    response = JsonResponse({"ok": not failing, "failing": failing}, status=503 if failing else 200)
    # Django would log an error for every poll while a worker is still starting.
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response


async def _failing(parts: dict[str, Check]) -> list[str]:
    passed = await asyncio.gather(*map(_passes, parts.values()))
    return [name for name, passes in zip(parts, passed, strict=True) if not passes]


async def _passes(check: Check) -> bool:
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            return bool(await check())
    except (database.Unavailable, psycopg.Error, OrmError, RedisError, OSError) as error:
        logger.debug("A health check failed: %r", error.__cause__ or error)
        return False


async def _write_and_undo(connection: database.Connection) -> None:
    async with connection.transaction(force_rollback=True):
        await connection.execute(NEED_DISK, prepare=False)
        await connection.execute(RECORD)


async def _try_recording(askers: list[None]) -> None:
    await database.run(_write_and_undo, ANSWER_SECONDS)


# Anyone may ask, so all who do at once share one try.
_tries: Batcher[None, None] = Batcher(_try_recording)


async def _can_record() -> bool:
    """Through the connections that calls use, and with the configuration that they are judged by."""
    await _tries.add(None)
    await asyncio.shield(loop.spawn(snapshot.latest()))
    return True


async def _redis_answers() -> object:
    return await redis.async_client().execute_command("PING")


async def _has_worker() -> object:
    return await asyncio.to_thread(live_workers)
