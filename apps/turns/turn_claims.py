"""Who may work on a turn. A worker's every write, and every call it starts, is checked against its token."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple, TypeVar
from uuid import UUID, uuid4

from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from apps.core.db.prepared import Param, Query, rows
from apps.gateway.context import Fence, FenceLost
from apps.turns.endings import finish, stop_halted
from apps.turns.journal import Journal, journal_of, writing
from apps.turns.locks import lock_session
from apps.turns.models import Turn

T = TypeVar("T")

MAX_LOST_WORKERS = 3
FENCE = "SELECT 1 FROM turns_turn WHERE id = draft.turn_id AND lease_token = draft.fence_token FOR SHARE"
DUE = """
    SELECT session_id, id, user_id FROM (
        SELECT session_id, turn.id, user_id, due_at, row_number() OVER (PARTITION BY user_id ORDER BY due_at) AS place
        FROM turns_turn turn JOIN turns_session session ON session.id = session_id WHERE due_at <= now()
    ) due WHERE place <= %s ORDER BY due_at
"""

_due_turn = Query(
    lambda: (
        Turn.objects.select_for_update(of=["self"], no_key=True)
        .select_related("session__user", "session__agent__model")
        .filter(pk=Param("id"), due_at__lte=Now())
    )
)


class Due(NamedTuple):
    session_id: UUID
    turn_id: UUID
    user_id: int


@dataclass(frozen=True, slots=True)
class Lease:
    session_id: UUID
    turn_id: UUID
    token: UUID

    @property
    def fence(self) -> Fence:
        return Fence(FENCE, self.token)

    def write(self, change: Callable[[Journal], T]) -> T:
        try:
            with writing(self.session_id, self.turn_id) as journal:
                if journal.turn.lease_token != self.token:
                    raise FenceLost
                return change(journal)
        except ObjectDoesNotExist:
            raise FenceLost from None


def due(most_of_one_user: int) -> list[Due]:
    """The turns that any worker may claim, oldest first."""
    return [Due(*row) for row in rows(DUE, [most_of_one_user])]


@transaction.atomic
def claim(session_id: UUID, turn_id: UUID) -> Journal | None:
    """Take a turn that is due. Any number of wake-ups may race here; one wins."""
    try:
        lock_session(session_id)
    except ObjectDoesNotExist:
        return None
    if not (found := _due_turn(id=turn_id)):
        return None
    (turn,) = found
    if turn.halt_reason:
        stop_halted(session_id)
        return None
    with journal_of(turn) as journal, translation.override(turn.language):
        if turn.lease_token:
            journal.change(lost_workers=turn.lost_workers + 1)
        if error := _reason_to_give_up(turn):
            finish(journal, Turn.Status.FAILED, error=error)
            return None
        journal.discard_draft()
        journal.change(lease_token=uuid4(), started_at=turn.started_at or timezone.now())
        journal.extend_lease()
        if turn.status != Turn.Status.RUNNING:
            journal.set_status(Turn.Status.RUNNING)
    return journal


def _reason_to_give_up(turn: Turn) -> str | None:
    if turn.lost_workers >= MAX_LOST_WORKERS:
        return _("The turn was given up: its worker died %(count)d times at the same step.") % {
            "count": turn.lost_workers
        }
    return None


@transaction.atomic
def renew(leases: list[Lease]) -> set[UUID]:
    """Extend the leases that still hold, and return their tokens."""
    held = Turn.objects.filter(
        pk__in=[lease.turn_id for lease in leases], lease_token__in=[lease.token for lease in leases]
    )
    # A turn that is being written to waits for the next round, rather than holding up the others.
    unlocked = held.select_for_update(no_key=True, skip_locked=True).values("pk")
    Turn.objects.filter(pk__in=unlocked).update(due_at=Now() + timedelta(seconds=settings.INTERLOCK_LEASE_SECONDS))
    return {token for token in held.values_list("lease_token", flat=True) if token}
