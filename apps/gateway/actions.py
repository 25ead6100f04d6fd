"""Ending calls that nobody is running any more."""

from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.approvals.actions import cancel_approvals
from apps.audit.endings import Ending, Status
from apps.audit.models import CallRecord
from apps.gateway import outcomes
from apps.gateway.context import Outcome


@transaction.atomic
def abandon_turn_calls(turn_id: UUID) -> dict[UUID, Outcome]:
    """End whatever a closing turn leaves unfinished, and return the outcome of each of its calls."""
    cancel_approvals("The turn ended before this call ran.", "", turn_id=turn_id)
    calls = CallRecord.objects.filter(turn_id=turn_id)
    _interrupt(calls, "The turn ended while the call was running.", Status.CANCELLED)
    return {record["call_id"]: outcomes.outcome_of(record) for record in calls.values(*outcomes.COLUMNS)}


@transaction.atomic
def abandon_all_calls() -> None:
    """After a restore. What was open when the backup was made may have run since, and must not run again."""
    cancel_approvals("The call was waiting when a backup was made, which has been restored.", "")
    _interrupt(CallRecord.objects.all(), "The call was running when a backup was made.", Status.CANCELLED)


@transaction.atomic
def end_overdue_calls() -> None:
    overdue = CallRecord.objects.filter(deadline__lte=timezone.now())
    _interrupt(overdue, "The process that was running the call never reported back.", Status.FAILED)


def _interrupt(calls: QuerySet[CallRecord], reason: str, if_read_only: str) -> None:
    for read_only in (True, False):
        ending = Ending.interrupted(reason, harmless=read_only, status=if_read_only)
        calls.filter(read_only=read_only, status=Status.STARTED).update(**ending.columns(), finished_at=timezone.now())
