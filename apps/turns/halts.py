"""Stopping all the turns that a pause covers, or those of a user whose access has ended.

The transaction only fences them off, so it is short however many there are. Each session's turns are closed after
it commits, here or by whichever worker comes first.
"""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.dispatch import receiver

from apps.accounts.models import User
from apps.accounts.signals import access_ended
from apps.core.db.transactions import hold_lock
from apps.core.wordings import parts_of
from apps.pauses.models import Pause
from apps.pauses.signals import paused
from apps.turns.locks import PAUSES_GATE, gate_of, lock_sessions
from apps.turns.models import Session, Turn, TurnQuerySet
from apps.turns.reasons import Why
from apps.turns.turn_endings import stop_halted

ACCESS_ENDED = Why.USERS_ACCESS_ENDED()


@receiver(paused)
def halt_what_is_paused(pause: Pause, **kwargs: Any) -> None:
    if pause.scope != "server":
        hold_lock(PAUSES_GATE)
        covered = Q(**{pause.scope: pause.target_id}) if pause.scope else Q()
        if pause.scope == "agent":
            # An outside client's sub-agents have no turn above them that would take them along.
            covered |= Q(agents_above__contains=[pause.target_id])
        halt(pause.sentence, covered)


@receiver(access_ended)
def halt_the_users_turns(user: User, **kwargs: Any) -> None:
    hold_lock(gate_of(user.pk))
    halt(ACCESS_ENDED, user=user.pk)


def fence_off(turns: TurnQuerySet, reason: str) -> None:
    """They can write nothing more, and whoever claims one closes it."""
    turns.filter(halt_reason="").update(halt_reason=reason, halt_parts=parts_of(reason), lease_token=None, due_at=Now())


def halt(reason: str, *covered: Q, **of_sessions: Any) -> None:
    turns = Turn.objects.unfinished().filter(halt_reason="")
    sessions = Session.objects.filter(*covered, pk__in=turns.values("session"), **of_sessions)
    session_ids = list(sessions.order_by("pk").values_list("pk", flat=True))
    lock_sessions(session_ids)
    fence_off(turns.filter(session__in=session_ids), reason)
    transaction.on_commit(lambda: _stop_all(session_ids), robust=True)


def _stop_all(session_ids: list[UUID]) -> None:
    for session_id in session_ids:
        stop_halted(session_id)
