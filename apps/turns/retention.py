"""Removes the chat's copies of the arguments and results that retention has emptied in the call log.

Each turn to clear is noted in retention's own transaction, and cleared after it. One whose session is busy stays
noted for the next sweep, because a worker that still held the old history would go on signing and summarising it.
"""

import time
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.dispatch import receiver

from apps.audit.models import CallRecord
from apps.audit.signals import payloads_dropped
from apps.core.tasks import worker_stopping
from apps.turns.locks import lock_session
from apps.turns.models import Message, Session, StaleCopy, Turn
from apps.turns.payload_removal import empty_turn

# Less than the time between two sweeps.
SWEEP_SECONDS = 50


@receiver(payloads_dropped)
def note_stale_copies(record_ids: list[int], **kwargs: Any) -> None:
    records = CallRecord.objects.filter(pk__in=record_ids, turn_id__isnull=False)
    turn_ids = records.order_by().values_list("turn_id", flat=True).distinct()
    if StaleCopy.objects.bulk_create(StaleCopy(turn_id=turn_id) for turn_id in turn_ids if turn_id):
        transaction.on_commit(remove_stale_copies, robust=True)


def remove_stale_copies() -> None:
    deadline, last = time.monotonic() + SWEEP_SECONDS, 0
    while time.monotonic() < deadline and not worker_stopping.is_set():
        stale = StaleCopy.objects.filter(pk__gt=last).order_by("pk").first()
        if stale is None:
            return
        last = stale.pk
        if _clear_everywhere(stale.turn_id):
            stale.delete()


def _clear_everywhere(turn_id: UUID) -> bool:
    """Other tries too, since the retry of a direct call holds its arguments. False if any has to wait."""
    requests = {turn_id, *(turn.request_id for turn in Turn.objects.of_requests([turn_id]))}
    cleared: dict[UUID, bool] = {}
    # Again and again, for a fork that was made meanwhile.
    while turns := list(Turn.objects.of_requests(requests).exclude(pk__in=cleared)):
        cleared |= {turn.pk: _clear(turn) for turn in turns}
    return all(cleared.values())


@transaction.atomic
def _clear(turn: Turn) -> bool:
    try:
        lock_session(turn.session_id)
    except Session.DoesNotExist:
        return True
    unfinished = Turn.objects.unfinished().filter(session=turn.session_id)
    if unfinished.filter(Q(pk=turn.pk) | Q(lease_token__isnull=False)).exists():
        return False
    records = CallRecord.objects.filter(turn_id=turn.original_id, payloads_dropped=False)
    if empty_turn(turn, kept=set(records.values_list("call_id", flat=True))):
        since = Message.objects.filter(session=turn.session_id, turn__position__gte=turn.position)
        # Thinking is signed over all that came before it, so it may not be sent back any more.
        since.exclude(context_hash="").update(context_hash="")
        since.filter(role=Message.Role.SUMMARY).update(content=[], text="")
    return True
