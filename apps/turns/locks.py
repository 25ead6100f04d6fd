"""Whoever reads a turn in order to change it holds its session's lock first.

Before even that come two gates, the pauses' and the user's. Adding a turn shares both, and a halt closes one.
"""

from uuid import UUID

from django.conf import settings

from apps.core.db import prepared
from apps.turns.models import Session

# The timeout frees the lock if this process freezes inside the transaction.
LOCK = """
    SELECT last_seq, set_config('idle_in_transaction_session_timeout', %s, true)
    FROM turns_session WHERE id = %s FOR NO KEY UPDATE
"""
SHARE_GATES = """
    SELECT pg_advisory_xact_lock_shared(hashtext('interlock ' || name)) FROM unnest(%s::text[]) AS name
"""
PAUSES_GATE = "pauses"


def gate_of(user_id: int) -> str:
    return f"turns of user {user_id}"


def share_gates(user_id: int) -> None:
    """Waits for whoever has either from `hold_lock`."""
    prepared.rows(SHARE_GATES, [[PAUSES_GATE, gate_of(user_id)]])


def lock_session(session_id: UUID) -> int:
    """Hold the session until the transaction ends, and return its last `seq`."""
    for last_seq, _ in prepared.rows(LOCK, [str(int(settings.INTERLOCK_LEASE_SECONDS * 1000)), session_id]):
        return last_seq
    raise Session.DoesNotExist
