"""Follows a call that has asked questions or a sub-agent, from any process. All who watch share one query."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

from apps.gateway import database, stored

POLL_SECONDS = 0.2

LOOK = f"""
SELECT r.call_id, r.status = 'started' AND r.deadline > now() AND NOT {stored.ABANDONED} AS is_open,
    {stored.PARKED} AS is_parked,
    EXISTS (SELECT FROM questions_question WHERE call_id = r.call_id AND status = 'pending') AS is_asking,
    {stored.ASKS_AGENT} AND r.reason <> '' AS is_held_below
FROM audit_callrecord r WHERE r.call_id = ANY(%(call_ids)s)"""


class State(NamedTuple):
    # It has not ended, and nothing says that it never will.
    is_open: bool = False
    is_parked: bool = False
    is_asking: bool = False
    # The sub-agent that it asked waits for a person.
    is_held_below: bool = False

    @property
    def is_working(self) -> bool:
        return self.is_open and not (self.is_parked or self.is_asking)


async def state_of(call_id: UUID) -> State:
    return await _looks.add(call_id)


async def until(call_id: UUID, holds: Callable[[State], bool]) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS - time.monotonic() % POLL_SECONDS)
        with suppress(database.Unavailable):
            if holds(await state_of(call_id)):
                return


async def until_answered(call_id: UUID) -> None:
    """Or until its questions have closed in another way."""
    await until(call_id, lambda state: not (state.is_open and state.is_asking))


async def _look(call_ids: list[UUID]) -> list[State]:
    found = {row.pop("call_id"): State(**row) for row in await database.fetch_all(LOOK, {"call_ids": call_ids})}
    return [found.get(call_id, State()) for call_id in call_ids]


_looks = database.batcher(_look)
