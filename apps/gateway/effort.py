"""Keeps the work on one call's arguments from holding up the others."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from typing import Any, TypeVar

from apps.audit.endings import Status
from apps.core import bulk
from apps.core.cpu_limit import TooSlow
from apps.gateway.call import Call, Refusal
from apps.gateway.operation import Arguments, Operation
from apps.gateway.reasons import Why

T = TypeVar("T")

MAX_SCHEMA_SECONDS = 2.0
# Work beyond these moves to a thread.
INLINE_LENGTH = 16 * 1024
INLINE_SECONDS = 0.01

_threads = ThreadPoolExecutor(2, thread_name_prefix="judging")


async def bounded(examine: Callable[[Call, float], None], call: Call) -> None:
    """`examine` is given the processor seconds after which to raise TooSlow."""
    try:
        await within_time(call.passage.operation.given, examine, call)
    except TooSlow:
        call.refusal = Refusal(Status.INVALID, Why.SCHEMA_TOO_SLOW())


async def within_time(material: Any, work: Callable[..., T], *args: Any) -> T:
    """`work` is given `args`, and then the processor seconds after which to raise TooSlow."""
    if not bulk.is_large(material, INLINE_LENGTH):
        with suppress(TooSlow):
            return work(*args, INLINE_SECONDS)
    return await _aside(material, work, *args, MAX_SCHEMA_SECONDS)


async def arguments_of(operation: Operation) -> Arguments:
    return await in_proportion(operation.given, lambda: operation.arguments)


async def in_proportion(material: Any, work: Callable[..., T], *args: Any) -> T:
    """For `work` that takes as long as its `material`, which is decoded JSON, is large."""
    return await _aside(material, work, *args) if bulk.is_large(material, INLINE_LENGTH) else work(*args)


async def _aside(material: Any, work: Callable[..., T], *args: Any) -> T:
    """In a thread, and in turn with other large messages if the material is one."""
    if is_large := bulk.is_large(material):
        await bulk.pace()
    with bulk.keeping_turn() if is_large else nullcontext():
        return await asyncio.wrap_future(_threads.submit(work, *args))
