"""The statements that write a call's record. Each checks, as it writes, all that the write depends on."""

import json
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any

import psycopg
from django.utils import timezone

from apps.audit.endings import Ending, Status
from apps.core import bulk, jsontext, loop
from apps.core.observability import traceparent
from apps.gateway import database, outcomes
from apps.gateway.context import FenceLost
from apps.gateway.judging import Call

Row = dict[str, Any]

# Time for connecting and for the last write, on top of the server's timeout.
DEADLINE_MARGIN_SECONDS = 45
# The tool has run by the time of the last write, so that one is worth a long wait.
FINISH_PATIENCE_SECONDS = 120.0
DISOWN_PATIENCE_SECONDS = 3600.0
MAX_NAME_LENGTH = 200
# The SQLSTATE that gateway_hold_version() raises.
VERSION_MOVED = "IL001"

COLUMNS = """call_id created_at status caller_id caller_name caller_groups key_id agent_id agent_code session_id turn_id
    trace_id server_id server_code tool_id tool_name tool_hash read_only effect policy_id policy_text approver_name
    reason arguments result fingerprint deadline finished_at runner""".split()  # noqa: SIM905

CHECKS = "EXISTS ({fence}) AS fenced, (SELECT version FROM gateway_version WHERE id = 1) = %(version)s AS current"

# The check above sees the moment the statement began. This one closes the gap from there to the commit. It comes
# after every row lock, so that it cannot deadlock with a change of configuration.
REPORT = """
SELECT checks.*, (
    SELECT CASE WHEN status = 'started' THEN gateway_hold_version(%(version)s, id) ELSE id END FROM written
) AS id FROM checks"""

# `twin` is an identical call that was unfinished when this one came. Of two that come at once, the second waits at
# the receipt's primary key, and is handed the first one's id.
INSERT = f"""
WITH facts AS MATERIALIZED (
    SELECT {CHECKS},
        %(receipt)s::text IS NOT NULL
            AND EXISTS (SELECT FROM audit_receipt WHERE name IN (%(receipt)s, %(call_id)s::text)) AS repeats,
        CASE WHEN %(has_effects)s THEN gateway_in_doubt(%(caller_id)s, %(fingerprint)s) END AS in_doubt
), allowed AS (
    SELECT FROM facts WHERE %(write)s AND fenced AND current AND NOT repeats AND in_doubt IS NOT TRUE
), receipt AS (
    INSERT INTO audit_receipt (name, call_id, taken_at)
    SELECT %(receipt)s, %(call_id)s, %(judged_at)s FROM allowed WHERE %(receipt)s IS NOT NULL
    ON CONFLICT (name) DO UPDATE SET taken_at = excluded.taken_at RETURNING call_id
), written AS (
    INSERT INTO audit_callrecord ({", ".join(COLUMNS)})
    SELECT {", ".join(f"%({column})s" for column in COLUMNS)} FROM allowed
    WHERE NOT EXISTS (SELECT FROM receipt WHERE call_id <> %(call_id)s)
    ON CONFLICT (call_id) DO NOTHING RETURNING id, status
), checks AS (
    SELECT facts.*, CASE WHEN repeats THEN (
        SELECT call_id FROM audit_receipt JOIN audit_callrecord USING (call_id)
        WHERE name = %(receipt)s AND finished_at IS NULL
    ) ELSE (SELECT call_id FROM receipt) END AS twin FROM facts
){REPORT}"""

UPDATE = """UPDATE audit_callrecord SET status = %(status)s, reason = %(reason)s, result = %(result)s,
    effect = %(effect)s, policy_id = %(policy_id)s, policy_text = %(policy_text)s, read_only = %(read_only)s,
    deadline = %(deadline)s, finished_at = %(finished_at)s, runner = %(runner)s"""

USE_APPROVAL = f"""
WITH checks AS MATERIALIZED (SELECT {CHECKS}), used AS (
    UPDATE gateway_approval SET used_at = %(created_at)s FROM checks
    WHERE fenced AND current AND call_id = %(call_id)s AND status = 'approved' AND used_at IS NULL
    RETURNING record_id
), written AS (
    {UPDATE} WHERE id = (SELECT record_id FROM used) AND status = 'pending_approval' RETURNING id, status
){REPORT}"""

TAKE_OVER = f"""
WITH checks AS MATERIALIZED (SELECT {CHECKS}), written AS (
    {UPDATE} FROM checks WHERE fenced AND current AND call_id = %(call_id)s AND status = 'started'
    RETURNING id, status
){REPORT}"""

# The deadline tells one attempt from the next, so a worker that wakes late cannot end its successor's.
# IS TRUE keeps the planner to the primary key: it would otherwise walk a partial index that it takes for empty.
FINISH = """
UPDATE audit_callrecord SET status = %(status)s, reason = %(reason)s, result = %(result)s,
    finished_at = %(finished_at)s, duration_ms = %(duration_ms)s
WHERE id = %(id)s AND (status = 'started' AND deadline = %(deadline)s) IS TRUE RETURNING id"""

# It reads the payload that going on with the call needs, unless that is longer than `longest`.
FIND = f"""
SELECT {", ".join(f"r.{column}" for column in outcomes.COLUMNS if column != "result")},
    r.fingerprint, r.read_only, r.policy_id, r.policy_text, a.status AS approval_status, a.expires_at, a.subject,
    too_long, CASE WHEN too_long IS NOT TRUE THEN r.result END AS result,
    CASE WHEN too_long IS NOT TRUE AND may_run THEN r.arguments END AS arguments
FROM audit_callrecord r LEFT JOIN gateway_approval a ON a.call_id = r.call_id,
    LATERAL (SELECT r.finished_at IS NULL AND a.status IS DISTINCT FROM 'pending' AS may_run) AS state,
    LATERAL (
        SELECT CASE WHEN may_run THEN octet_length(r.arguments) ELSE octet_length(r.result) END
            > %(longest)s::integer AS too_long
    ) AS size
WHERE r.call_id = %(call_id)s"""

FIND_OWN = """
SELECT id FROM audit_callrecord
WHERE call_id = %(call_id)s AND (status = 'started' AND runner = %(runner)s AND deadline = %(deadline)s) IS TRUE"""

# Of the record `r`: it is running in a process that has no connection left.
ABANDONED = """(r.status = 'started' AND r.runner <> current_setting('application_name')
    AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = r.runner))"""

END_BACKENDS = """
SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity
WHERE pid = ANY(%(backends)s) AND application_name = current_setting('application_name') AND pid <> pg_backend_pid()"""


class Stale(Exception):
    """The configuration changed after the call was judged. Nothing was written."""


class Overtaken(Exception):
    """This call has a record that someone else wrote or changed. Read it again."""


def row_for(call: Call, status: str = Status.STARTED, ending: Ending | None = None) -> Row:
    """The record of `call`, and the other parameters that the statements take."""
    context, person, agent, tool, decision = call.context, call.person, call.agent, call.tool, call.decision
    rule = decision.rule if decision else None
    starts = ending is None and status == Status.STARTED
    matters = ending is None and not (starts and tool and tool.read_only)
    seconds = tool.server.timeout_seconds + DEADLINE_MARGIN_SECONDS if tool else 0
    now = timezone.now()
    return {
        "call_id": call.id,
        "created_at": now,
        "status": str(status),
        "caller_id": context.user_id,
        "caller_name": person.name if person else "",
        "caller_groups": json.dumps(person.group_names if person else ()),
        "key_id": context.key_id,
        "agent_id": context.agent_id,
        "agent_code": agent.code if agent else "",
        "session_id": context.session_id,
        "turn_id": context.turn_id,
        "trace_id": traceparent.trace_id(call.traceparent),
        "server_id": tool.server.id if tool else None,
        "server_code": tool.server.code if tool else "",
        "tool_id": tool.id if tool else None,
        "tool_name": tool.name if tool else jsontext.storable(call.wire_name[:MAX_NAME_LENGTH]),
        "tool_hash": tool.definition_hash if tool else "",
        "read_only": tool.read_only if tool else False,
        "effect": "APPROVAL" if call.cause else str(decision.effect) if decision else "",
        "policy_id": rule.id if rule else None,
        "policy_text": rule.text if rule else call.grant,
        "approver_name": "",
        "reason": "",
        "arguments": call.text,
        "result": "",
        "fingerprint": call.fingerprint,
        "deadline": now + timedelta(seconds=seconds) if starts else None,
        "finished_at": now if ending else None,
        "runner": database.RUNNER if starts else "",
        "approval_id": None,
        "duration_ms": None,
        "version": call.snapshot.version,
        "receipt": receipt_name(call) if context.gets_receipt and matters else None,
        "judged_at": call.time,
        "has_effects": False,
        "write": True,
        **(context.fence.params if context.fence else {}),
        **(ending.columns() if ending else {}),
    }


def receipt_name(call: Call) -> str:
    """Equal for calls that are identical and come from the same caller."""
    context = call.context
    caller = (context.user_id, context.agent_id, context.key_id, context.session_id)
    return " ".join(map(str, (*caller, call.fingerprint, context.workspace_id, context.hops)))


def fenced(statement: str, call: Call) -> str:
    return _with_fence(statement, call.context.fence.sql if call.context.fence else "SELECT")


@cache
def _with_fence(statement: str, fence: str) -> str:
    return statement.replace("{fence}", fence)


def checked(report: Row | None) -> Row:
    assert report is not None
    if not report["fenced"]:
        raise FenceLost
    if not report["current"]:
        raise Stale
    return report


async def write(statement: str, call: Call, row: Row) -> Row:
    """Returns what the statement found. `id` is the record's if it was written, else None."""
    try:
        report = await database.fetch(fenced(statement, call), row)
    except database.Unavailable as error:
        if error.backends and row["deadline"]:
            loop.spawn(_disown(row, error.backends))
        raise
    except psycopg.Error as error:
        if error.sqlstate == VERSION_MOVED:
            raise Stale from None
        raise
    assert report is not None
    # If the connection broke just after the commit, the statement ran again and met its own record.
    may_be_ours = report["id"] is None and report["fenced"] and row["deadline"] and row["write"]
    if may_be_ours and (own := await database.fetch(FIND_OWN, _attempt_of(row))):
        return report | own
    return checked(report)


async def finish(row: Row, patience: float = FINISH_PATIENCE_SECONDS) -> bool:
    """False if the record was ended, or taken over, by someone else."""
    # The statement does not send the arguments, so they must not make it count as large.
    return await database.fetch(FINISH, row | {"arguments": ""}, patience=patience) is not None


async def find(call_id: Any) -> Row | None:
    stored = await database.fetch(FIND, {"call_id": call_id, "longest": bulk.LARGE_BYTES})
    if stored and stored["too_long"]:
        return await database.fetch(FIND, {"call_id": call_id, "longest": None}, size=bulk.LARGE_BYTES)
    return stored


async def _disown(row: Row, backends: list[int]) -> None:
    """A frozen server runs what it was sent when it wakes. The call was never made, and its record must say so."""
    ending = Ending.error(Status.CANCELLED, "The database did not answer in time, so the call was not sent.")
    with suppress(database.Unavailable):
        await database.fetch(END_BACKENDS, {"backends": backends}, patience=DISOWN_PATIENCE_SECONDS)
        if own := await database.fetch(FIND_OWN, _attempt_of(row), patience=DISOWN_PATIENCE_SECONDS):
            await finish(row | own | ending.columns() | {"finished_at": timezone.now()})


def _attempt_of(row: Row) -> Row:
    return {column: row[column] for column in ("call_id", "runner", "deadline")}
