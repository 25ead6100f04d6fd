import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeVar

from apps.core import loop

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Batcher(Generic[Item, Answer]):
    """Shares round trips. One item alone goes at once; those that come meanwhile go together, next and in order.

    `work` returns an answer for each item, or nothing. If it raises, each item is tried again alone, so that an error
    reaches only the item that caused it. So `work` must be safe to repeat.
    """

    def __init__(self, work: Callable[[list[Item]], Awaitable[Sequence[Answer] | None]]) -> None:
        self._work = work
        self._waiting: dict[asyncio.Future[Answer], Item] = {}
        self._task: asyncio.Task[None] | None = None

    def add(self, item: Item) -> asyncio.Future[Answer]:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting[answer] = item
        if self._task is None or self._task.done():
            self._task = loop.spawn(self._drain())
        return answer

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, {}
            await self._settle(batch)

    async def _settle(self, batch: dict[asyncio.Future[Answer], Item]) -> None:
        items = list(batch.values())
        try:
            answers: Sequence[Any] = await self._work(items) or [None] * len(items)
            for future, answer in zip(batch, answers, strict=True):
                if not future.done():
                    future.set_result(answer)
        except Exception as error:
            # Equal items would fail alike, and each would first wait as long again for a server that is down.
            alike = all(item == items[0] for item in items)
            for future, item in batch.items():
                if not alike:
                    await self._settle({future: item})
                elif not future.done():
                    future.set_exception(error)
