"""Tells a worker of turns that are ready. A wake-up may be lost or doubled, since workers also look for turns."""

import asyncio
from typing import NamedTuple
from uuid import UUID

from celery import current_app
from django.db import transaction

from apps.core import loop, tasks
from apps.core.batching import Batcher

# One message goes to one worker, so a larger one would spread a crowd badly.
MOST_IN_A_MESSAGE = 50


class Due(NamedTuple):
    session_id: UUID
    turn_id: UUID
    user_id: int


def send_after_commit(due: Due) -> None:
    transaction.on_commit(lambda: loop.call_soon(_outbox.add, due))


async def _send(batch: list[Due]) -> None:
    # By name: the task's module imports the whole turn loop, which only workers need.
    offer_turns = current_app.signature("apps.turns.tasks.offer_turns")
    await asyncio.to_thread(tasks.send, offer_turns, [(str(due[0]), str(due[1]), due[2]) for due in batch])


_outbox: Batcher[Due, None] = Batcher(_send, most=MOST_IN_A_MESSAGE, rest=0.025)
