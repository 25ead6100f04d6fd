"""When each key was last used. No request waits for the write, and a process makes one a minute for a key."""

import logging
import time
from datetime import datetime

from django.db import Error as DatabaseError
from django.db.models.functions import Greatest
from django.utils import timezone

from apps.accounts.models import Key
from apps.core import loop
from apps.core.batching import Batcher

logger = logging.getLogger(__name__)

QUIET_SECONDS = 60

_quiet_until: dict[int, float] = {}


def note_use(key_id: int) -> None:
    """From any thread, or from the loop."""
    now = time.monotonic()
    if now >= _quiet_until.get(key_id, 0):
        _quiet_until[key_id] = now + QUIET_SECONDS
        loop.call_soon(_uses.add, (key_id, timezone.now()))


async def _store(uses: list[tuple[int, datetime]]) -> None:
    try:
        await loop.in_thread(_write, uses)
    except DatabaseError as error:
        logger.warning("Could not note that keys were used: %s", error)


def _write(uses: list[tuple[int, datetime]]) -> None:
    # One row at a time, so that this cannot deadlock with a transaction that revokes several.
    for key_id, used_at in uses:
        Key.objects.filter(pk=key_id).update(last_used_at=Greatest("last_used_at", used_at))


_uses: Batcher[tuple[int, datetime], None] = Batcher(_store)
