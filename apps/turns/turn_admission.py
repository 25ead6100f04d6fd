"""Whether a session may take one more turn."""

from typing import NamedTuple

from django.core.exceptions import PermissionDenied
from django.utils.translation import gettext as _

from apps.core.db import sql
from apps.core.errors import Conflict, Overloaded
from apps.core.wordings import shown
from apps.pauses.models import Pause
from apps.turns.budgets import coverage, refusals
from apps.turns.journal_sql import NEXT_MESSAGE_ID
from apps.turns.locks import PAUSES_GATE, gate_of, lock_session
from apps.turns.models import Session

MAX_UNFINISHED_IN_SESSION = 20
# One user's turns that are ready but that no worker has taken. Past this, waiting would only grow.
MAX_BACKLOG = 1000

STATE = f"""
    SELECT (SELECT is_active FROM accounts_user WHERE id = %(user)s),
           EXISTS (SELECT FROM pauses_pause),
           (SELECT count(*) FROM turns_turn WHERE session_id = %(session)s AND finished_at IS NULL),
           (SELECT count(*) FROM turns_turn JOIN turns_session session ON session.id = session_id
            WHERE status = 'queued' AND due_at <= statement_timestamp() AND user_id = %(user)s),
           {NEXT_MESSAGE_ID},
           (SELECT version_without_keys FROM gateway_version WHERE id = 1)
"""


class Admitted(NamedTuple):
    turns_ahead: int
    message_id: int


def lock(session: Session) -> int:
    """Until the transaction ends, so a halt either finds the new turn or is seen by `check`. Returns the last `seq`."""
    return lock_session(session.pk, PAUSES_GATE, gate_of(session.user_id))


def check(session: Session, *, asks_model: bool) -> Admitted:
    (state,) = sql.rows(STATE, {"session": session.pk, "user": session.user_id})
    active, any_pause, ahead, backlog, message_id, version = state
    if not active:
        raise PermissionDenied(_("This account is deactivated."))
    if any_pause:
        session.refresh_from_db(fields=["agent"])
        if pause := Pause.objects.covering(user_id=session.user_id, agent_id=session.agent_id).first():
            raise Conflict(shown(pause.sentence))
    if ahead >= MAX_UNFINISHED_IN_SESSION:
        raise Overloaded(_("This session already has %(count)d unfinished turns.") % {"count": ahead}, retry_after=5)
    if backlog >= MAX_BACKLOG:
        sentence = _("You already have %(count)s turns waiting for a worker. Try again shortly.")
        raise Overloaded(sentence % {"count": f"{backlog:,}"}, retry_after=10)
    if asks_model and session.agent and (covered := coverage.at(version)).includes(session):
        refusals.check(session, session.agent.model, covered.totals)
    return Admitted(ahead, message_id)
