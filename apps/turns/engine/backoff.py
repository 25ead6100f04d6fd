import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from apps.core.observability import tracing
from apps.providers.errors import ProviderError

T = TypeVar("T")

PAUSES = (0.5, 1.5, 4)
# A provider that asks for more patience than this has failed, as far as a person in a chat is concerned.
LONGEST_PAUSE = 30


async def with_retries(request: Callable[[], Awaitable[T]]) -> T:
    async def attempt() -> T:
        with tracing.span("model.request"):
            return await request()

    for pause in PAUSES:
        try:
            return await attempt()
        except ProviderError as error:
            if not error.retryable or (error.retry_after or 0) > LONGEST_PAUSE:
                raise
            await asyncio.sleep(pause * random.uniform(0.75, 1) if error.retry_after is None else error.retry_after)
    return await attempt()
