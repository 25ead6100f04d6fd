"""Reads the record that a call has already."""

from datetime import datetime
from uuid import UUID

from msgspec import Struct

from apps.audit import result_images
from apps.audit.models import BETWEEN_ROUNDS
from apps.core import bulk
from apps.core.tool_names import SUBAGENTS
from apps.core.wordings import Part
from apps.gateway import database


class Finding(Struct, kw_only=True):
    """What a caller is told of a record."""

    id: int
    call_id: UUID
    status: str
    effect: str
    reason: str
    reason_parts: list[Part]
    approval_id: int | None
    server_id: int | None
    duration_ms: int | None
    result: str


class Stored(Finding, kw_only=True):
    """With what going on with the call needs."""

    fingerprint: str
    read_only: bool
    has_asked: bool
    is_parked: bool
    asks_agent: bool
    policy_id: int | None
    policy_text: str
    approval_status: str | None
    expires_at: datetime | None
    subject: str | None
    # Set if a grant gave the approval unseen.
    grant_id: int | None
    # Only while the call may still run.
    arguments: str | None
    # The payload was left out.
    too_long: bool


# Of the record `r`: it waits between two rounds or for a sub-agent, in no process.
PARKED = f"(r.status = 'started' AND r.runner = '{BETWEEN_ROUNDS}')"
ASKS_AGENT = f"(r.server_code = '{SUBAGENTS}')"
# It is running in a process that has no connection left.
ABANDONED = f"""(r.status = 'started' AND r.runner NOT IN (current_setting('application_name'), '{BETWEEN_ROUNDS}')
    AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = r.runner))"""

FIND = f"""
SELECT {", ".join(f"r.{column}" for column in Finding.__struct_fields__ if column != "result")},
    r.fingerprint, r.read_only, r.policy_id, r.policy_text, a.status AS approval_status, a.expires_at, a.subject,
    r.questions <> '' AS has_asked, {PARKED} AS is_parked, {ASKS_AGENT} AS asks_agent,
    a.grant_id, too_long, CASE WHEN NOT too_long THEN {result_images.WHOLE_SQL} ELSE '' END AS result,
    CASE WHEN NOT too_long AND may_run THEN r.arguments END AS arguments
FROM audit_callrecord r
    CROSS JOIN LATERAL (SELECT r.call_id, r.result) AS record
    LEFT JOIN LATERAL (SELECT * FROM gateway_approval WHERE call_id = r.call_id LIMIT 1) AS a ON true,
    LATERAL (SELECT r.finished_at IS NULL AND a.status IS DISTINCT FROM 'pending' AS may_run) AS state,
    LATERAL (
        SELECT (CASE WHEN may_run THEN octet_length(r.arguments) ELSE octet_length(r.result) END
            + {result_images.ADDED_BYTES_SQL}
            > %(longest)s::integer) IS TRUE AS too_long
    ) AS size
WHERE r.call_id = ANY(%(call_ids)s)"""


async def find(call_id: UUID) -> Stored | None:
    found = await _lookups.add(call_id)
    if found and found.too_long:
        row = await database.fetch(FIND, {"call_ids": [call_id], "longest": None}, size=bulk.LARGE_BYTES)
        return Stored(**row) if row else None
    return found


async def _find_all(call_ids: list[UUID]) -> list[Stored | None]:
    rows = await database.fetch_all(FIND, {"call_ids": call_ids, "longest": bulk.LARGE_BYTES})
    found = {row["call_id"]: Stored(**row) for row in rows}
    return [found.get(call_id) for call_id in call_ids]


_lookups = database.batcher(_find_all)
