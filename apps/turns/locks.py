"""Whoever reads a turn in order to change it holds its session's lock first.

Before even that come two gates, the pauses' and the user's. Adding a turn shares both, and a halt closes one.
"""

from uuid import UUID

from apps.core.db import sql
from apps.core.db.leases import FREE_LOCKS_IF_FROZEN
from apps.turns.models import Session

SHARE = "SELECT count(pg_advisory_xact_lock_shared(hashtext('interlock ' || gate))) FROM unnest(%s::text[]) AS gate"
# The subquery runs first, so the gates come before the row.
LOCK = f"""
    SELECT last_seq, {FREE_LOCKS_IF_FROZEN} FROM turns_session
    WHERE id = %s AND ({SHARE}) IS NOT NULL
    FOR NO KEY UPDATE
"""
PAUSES_GATE = "pauses"


def gate_of(user_id: int) -> str:
    return f"turns of user {user_id}"


def share_gates(user_id: int) -> None:
    """For a transaction that locks rows of its own before it adds a turn of this user's."""
    sql.rows(f"SELECT ({SHARE}), {FREE_LOCKS_IF_FROZEN}", [[PAUSES_GATE, gate_of(user_id)]])


def lock_session(session_id: UUID, *gates: str) -> int:
    """Hold the session until the transaction ends, and return its last `seq`.

    It first shares the gates, and so waits for whoever has one from `hold_lock`.
    """
    for last_seq, _ in sql.rows(LOCK, [session_id, list(gates)]):
        return last_seq
    raise Session.DoesNotExist
