"""What follows from the end of an ask, whether it was answered, stopped or expired."""

from functools import partial
from typing import Any

from django.db import transaction
from django.dispatch import receiver

from apps.audit.endings import Ending
from apps.audit.models import CallRecord
from apps.audit.signals import payloads_dropped
from apps.gateway import subagents
from apps.turns import halts
from apps.turns.actions import erase_session
from apps.turns.models import Session, SubagentWait, Turn
from apps.turns.reasons import Why
from apps.turns.subagents import relay
from apps.turns.turn_endings import stop_halted
from apps.waits.signals import wait_closed


@receiver(wait_closed, sender=SubagentWait)
def end_the_call(wait: SubagentWait, ending: Ending, **kwargs: Any) -> None:
    if wait.holds:
        relay.set_holds(wait, [])
    _fence_off_all_below(wait)
    # The other kinds' advice, that the call did not run, is not true of this one.
    subagents.end(wait.call_id, ending if wait.status == wait.ENDED else Ending.error(ending.status, ending.reason))


def _fence_off_all_below(ask: SubagentWait) -> None:
    """A level at a time, so that a turn which is asking just now either is refused or has its child found."""
    level = [ask.child_id]
    while level:
        turns = Turn.objects.unfinished().filter(pk__in=level)
        halts.fence_off(turns, Why.SUBAGENT_NO_LONGER_NEEDED())
        for child_id in turns.values_list("pk", flat=True):
            transaction.on_commit(partial(stop_halted, child_id), robust=True)
        level = list(Session.objects.filter(parent__in=level).values_list("pk", flat=True))


@receiver(payloads_dropped)
def erase_what_repeats_a_payload(record_ids: list[int], **kwargs: Any) -> None:
    """A sub-agent's session holds the arguments and the result of the call that asked it."""
    asks = CallRecord.objects.filter(pk__in=record_ids).asks().values("call_id")
    for session in Session.objects.filter(ask__call_id__in=asks).order_by("pk"):
        erase_session(session)
