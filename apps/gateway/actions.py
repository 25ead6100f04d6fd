"""Ending calls that nobody is running any more."""

from collections.abc import Iterable
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.audit import result_images
from apps.audit.endings import Ending, Status
from apps.audit.models import BETWEEN_ROUNDS, CallRecord
from apps.core.db import sql
from apps.core.tool_names import SUBAGENTS
from apps.gateway import outcomes, stored
from apps.gateway.context import SUBAGENT, Outcome
from apps.gateway.reasons import Why
from apps.gateway.stored import Finding
from apps.questions import reasons
from apps.questions.models import Question, unfinished
from apps.waits.actions import cancel_waits, close_all
from apps.waits.models import CANCELLED, kinds


@transaction.atomic
def abandon_turn_calls(turn_id: UUID, *, known: Iterable[UUID] = ()) -> dict[UUID, Outcome]:
    """End whatever a closing turn leaves unfinished, and return the outcome of each call that is not `known`."""
    for begun in (Question, kinds()[SUBAGENT]):
        cancel_waits(Why.TURN_ENDED_DURING_CALL(), only=begun, turn_id=turn_id)
    cancel_waits(Why.TURN_ENDED_BEFORE_CALL(), "", turn_id=turn_id)
    calls = CallRecord.objects.filter(turn_id=turn_id)
    _end_unbegun_asks(calls, Why.TURN_ENDED_BEFORE_CALL())
    _end_parked(calls, Why.TURN_ENDED_DURING_CALL())
    _interrupt(calls, Why.TURN_ENDED_DURING_CALL(), Status.CANCELLED)
    findings = [Finding(**row) for row in calls.exclude(call_id__in=known).values(*Finding.__struct_fields__)]
    for found in findings:
        found.result = result_images.whole(found.id, found.result)
    return {found.call_id: outcomes.of_stored(found) for found in findings}


@transaction.atomic
def abandon_all_calls() -> None:
    """After a restore. What was open when the backup was made may have run since, and must not run again."""
    cancel_waits(Why.CALL_RUNNING_IN_BACKUP(), only=kinds()[SUBAGENT])
    cancel_waits(Why.CALL_WAITING_IN_BACKUP(), "")
    _end_unbegun_asks(CallRecord.objects.all(), Why.CALL_WAITING_IN_BACKUP())
    _interrupt(CallRecord.objects.all(), Why.CALL_RUNNING_IN_BACKUP(), Status.CANCELLED)


@transaction.atomic
def end_overdue_calls() -> None:
    overdue = CallRecord.objects.filter(deadline__lte=timezone.now())
    _end_unbegun_asks(overdue, Why.CALL_STOPPED_UNSENT())
    _end_parked(overdue, reasons.Why.ANSWER_NEVER_FETCHED())
    _interrupt(overdue, Why.CALL_NEVER_REPORTED(), Status.FAILED)


def end_lost_questions() -> None:
    """A call that its server keeps open dies with its process, and nobody should go on filling in its form."""
    asking = "SELECT record_id FROM questions_question WHERE status = 'pending'"
    lost = f"SELECT id FROM audit_callrecord r WHERE id IN ({asking}) AND (status <> 'started' OR {stored.ABANDONED})"
    for (record_id,) in sql.rows(lost, prepare=False):
        with transaction.atomic():
            close_all(CANCELLED, only=Question, record=record_id)
            _interrupt(CallRecord.objects.filter(pk=record_id), Why.CALL_NEVER_REPORTED(), Status.FAILED)


def _end_unbegun_asks(calls: QuerySet[CallRecord], reason: str) -> None:
    """One whose sub-agent has begun ends with its wait, which is closed first."""
    asks = calls.filter(status=Status.STARTED, server_code=SUBAGENTS)
    asks.update(**Ending.error(Status.CANCELLED, reason).columns(), finished_at=timezone.now())


def _end_parked(calls: QuerySet[CallRecord], reason: str) -> None:
    parked = calls.filter(status=Status.STARTED, runner=BETWEEN_ROUNDS)
    parked.update(**unfinished(reason).columns(), finished_at=timezone.now())


def _interrupt(calls: QuerySet[CallRecord], reason: str, if_read_only: str) -> None:
    for read_only in (True, False):
        ending = Ending.interrupted(reason, harmless=read_only, status=if_read_only)
        calls.filter(read_only=read_only, status=Status.STARTED).update(**ending.columns(), finished_at=timezone.now())
