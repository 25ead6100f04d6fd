import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar

from apps.core import loop

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Batcher(Generic[Item, Answer]):
    """Shares round trips. One item alone goes at once; those that come meanwhile go together, next and in order.

    `work` returns an answer for each item, or nothing. If it raises, each item is tried again alone, so that an error
    reaches only the item that caused it. So `work` must be safe to repeat. An `outage` fails them all at once.

    With `overtake_after`, order is given up so that nothing waits for longer than that behind a batch that is stuck.
    With `rest`, a batch of several is followed by a pause of that many seconds, so that a crowd shares more.
    """

    def __init__(
        self,
        work: Callable[[list[Item]], Awaitable[Sequence[Answer] | None]],
        *,
        most: int | None = None,
        overtake_after: float | None = None,
        outage: type[Exception] | tuple[()] = (),
        rest: float = 0,
    ) -> None:
        self._work, self._most, self._overtake_after, self._outage = work, most, overtake_after, outage
        self._rest = rest
        self._waiting: dict[asyncio.Future[Answer], Item] = {}
        self._leader: asyncio.Task[None] | None = None

    def add(self, item: Item) -> asyncio.Future[Answer]:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting[answer] = item
        if self._leader is None or self._leader.done():
            self._lead()
        return answer

    def _lead(self) -> None:
        self._leader = loop.spawn(self._drain())

    async def _drain(self) -> None:
        task = asyncio.current_task()
        while self._waiting and self._leader is task:
            batch = {answer: self._waiting.pop(answer) for answer in list(islice(self._waiting, self._most))}
            stuck = self._overtake_after and asyncio.get_running_loop().call_later(self._overtake_after, self._lead)
            await self._settle(batch)
            if stuck:
                stuck.cancel()
            if self._rest and 1 < len(batch) != self._most:
                await asyncio.sleep(self._rest)

    async def _settle(self, batch: dict[asyncio.Future[Answer], Item]) -> None:
        items = list(batch.values())
        try:
            answers: Sequence[Any] = await self._work(items) or [None] * len(items)
            for future, answer in zip(batch, answers, strict=True):
                if not future.done():
                    future.set_result(answer)
        except Exception as error:
            # Equal items would fail alike, and each would first wait as long again for a server that is down.
            if isinstance(error, self._outage) or all(item == items[0] for item in items):
                for future in batch:
                    if not future.done():
                        future.set_exception(error)
            elif self._overtake_after:
                await asyncio.gather(*(self._settle({future: item}) for future, item in batch.items()))
            else:
                for future, item in batch.items():
                    await self._settle({future: item})
