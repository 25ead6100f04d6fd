"""The statements that write records. Each checks, as it writes, all that the write depends on.

They take a list of `records.Draft`, and answer with a `writer.Report` for each. `{fence}` stands for `Fence.sql`.

A plan that is made while the call log is small is kept. So records are found by `call_id` alone, and IS TRUE hides the
other conditions, with which the planner would walk some index that it takes for short.
"""

# The SQLSTATE that gateway_hold_version() and quota_charge() raise.
STALE = "IL001"

_COLUMNS = """call_id, created_at, kind, status, caller_id, caller_name, caller_groups, key_id, agent_id, agent_code,
    session_id, turn_id, trace_id, server_id, server_code, tool_id, tool_name, tool_hash, read_only, effect, policy_id,
    policy_text, approver_name, reason, reason_parts, fingerprint, runner, deadline, finished_at,
    client, client_address, user_message, parent_call_id"""
_VERSION = "(SELECT version FROM gateway_version WHERE id = 1)"
# All payloads travel in one parameter and stay there until they are written, so megabytes are never escaped or copied.
_ARGUMENTS = "convert_from(substring(%(payloads)b::bytea, draft.payloads_at, draft.arguments_size), 'UTF8')"
_RESULT = """convert_from(
    substring(%(payloads)b::bytea, draft.payloads_at + draft.arguments_size, draft.result_size), 'UTF8')"""

_DRAFTS = f"""
WITH drafts AS MATERIALIZED (
    SELECT draft.*, draft.version = {_VERSION} AS current,
        CASE WHEN draft.id IS NULL THEN EXISTS ({{fence}}) ELSE true END AS fenced,
        CASE WHEN draft.id IS NULL AND draft.receipt IS NOT NULL
            THEN EXISTS (SELECT FROM audit_receipt WHERE name IN (draft.receipt, draft.call_id::text)) ELSE false
        END AS repeats,
        CASE WHEN draft.id IS NULL AND draft.has_effects
            THEN gateway_in_doubt(draft.caller_id, draft.fingerprint) ELSE false
        END AS in_doubt
    FROM set_config('lock_timeout', %(lock_timeout)s, true), ROWS FROM (
        json_populate_recordset(NULL::audit_callrecord, %(records)s),
        json_to_recordset(%(terms)s) AS (
            version uuid, fence_token uuid, judged_at timestamptz, receipt text, has_effects bool, is_trial bool,
            charges json, marks json
        ),
        json_to_recordset(%(places)s) AS (payloads_at int, arguments_size int, result_size int)
    ) WITH ORDINALITY AS draft
)"""

# `current` sees the moment the statement began. gateway_hold_version closes the gap from there to the commit. It comes
# after every row lock, and after those of the quotas in its argument, so that it cannot deadlock with a change.
_REPORTS = f"""
SELECT reports, flow_leave(marks), CASE WHEN starts THEN gateway_hold_version({_VERSION}, quota_charge(charges)) END
FROM (
    SELECT bool_or(written.id IS NOT NULL AND draft.status = 'started') AS starts, json_agg(json_build_array(
        written.id, draft.fenced, draft.current, draft.in_doubt, {{twin}}
    ) ORDER BY draft.ordinality)::text AS reports, json_agg(draft.charges) FILTER (
        WHERE draft.charges IS NOT NULL AND written.id IS NOT NULL AND draft.status = 'started'
    ) AS charges, json_agg(draft.marks) FILTER (WHERE draft.marks IS NOT NULL AND written.id IS NOT NULL) AS marks
    FROM drafts draft LEFT JOIN written USING (call_id)
) AS whole"""

# The twin is an identical call that was unfinished when this one came. Of two that come at once, the second waits at
# the receipt's primary key, and is handed the first one's id.
_TWIN = """CASE WHEN draft.repeats THEN (
            SELECT call_id FROM audit_callrecord
            WHERE call_id = (SELECT call_id FROM audit_receipt WHERE name = draft.receipt) AND finished_at IS NULL
        ) ELSE (SELECT call_id FROM receipts WHERE name = draft.receipt) END"""

# Inserts the drafts that have no id, and finishes those that have one. The deadline tells one attempt from the next,
# so a worker that wakes late cannot end its successor's.
WRITE = f"""{_DRAFTS}, allowed AS (
    SELECT * FROM drafts WHERE id IS NULL AND fenced AND current AND NOT (is_trial OR repeats OR in_doubt)
), receipts AS (
    INSERT INTO audit_receipt (name, call_id, taken_at)
    SELECT receipt, call_id, judged_at FROM allowed WHERE receipt IS NOT NULL
    ON CONFLICT (name) DO UPDATE SET taken_at = excluded.taken_at RETURNING name, call_id
), inserted AS (
    INSERT INTO audit_callrecord ({_COLUMNS}, arguments, result)
    SELECT {_COLUMNS}, {_ARGUMENTS}, {_RESULT} FROM allowed draft
    WHERE NOT EXISTS (SELECT FROM receipts WHERE name = draft.receipt AND call_id <> draft.call_id)
    ON CONFLICT (call_id) DO NOTHING RETURNING id, call_id
), finished AS (
    UPDATE audit_callrecord record SET status = draft.status, reason = draft.reason, reason_parts = draft.reason_parts,
        result = {_RESULT}, finished_at = draft.finished_at, duration_ms = draft.duration_ms
    FROM drafts draft WHERE record.call_id = ANY(ARRAY(SELECT call_id FROM drafts WHERE id IS NOT NULL))
        AND (record.id = draft.id AND record.status = 'started' AND record.deadline = draft.deadline) IS TRUE
    RETURNING record.id, record.call_id
), written AS (TABLE inserted UNION ALL TABLE finished){_REPORTS.replace("{twin}", _TWIN)}"""

# These take one draft, and start or end a record that exists.
_REWRITE = f"""UPDATE audit_callrecord record SET status = draft.status, reason = draft.reason,
        reason_parts = draft.reason_parts, result = {_RESULT}, effect = draft.effect, policy_id = draft.policy_id,
        policy_text = draft.policy_text, read_only = draft.read_only, deadline = draft.deadline,
        finished_at = draft.finished_at, runner = draft.runner
    FROM drafts draft"""
_CHECKED_CALL = "(SELECT call_id FROM drafts WHERE fenced AND current)"

USE_APPROVAL = f"""{_DRAFTS}, used AS (
    UPDATE gateway_approval SET used_at = (SELECT created_at FROM drafts)
    WHERE call_id = {_CHECKED_CALL} AND (status = 'approved' AND used_at IS NULL) IS TRUE RETURNING call_id
), written AS (
    {_REWRITE} WHERE record.call_id = (TABLE used) AND (record.status = 'pending_approval') IS TRUE
    RETURNING record.id, record.call_id
){_REPORTS.replace("{twin}", "NULL")}"""

TAKE_OVER = f"""{_DRAFTS}, written AS (
    {_REWRITE} WHERE record.call_id = {_CHECKED_CALL} AND (record.status = 'started') IS TRUE
    RETURNING record.id, record.call_id
){_REPORTS.replace("{twin}", "NULL")}"""


def next_round(answered: int) -> str:
    """Uses up one round's answers, so that they are sent once however many requests go on with the call."""
    return f"""{_DRAFTS}, used AS (
    UPDATE questions_question SET used_at = (SELECT created_at FROM drafts), request_state = ''
    WHERE call_id = {_CHECKED_CALL} AND (round = {answered:d} AND used_at IS NULL) IS TRUE RETURNING call_id
), written AS (
    {_REWRITE} WHERE record.call_id = (TABLE used LIMIT 1) AND (record.status = 'started') IS TRUE
    RETURNING record.id, record.call_id
){_REPORTS.replace("{twin}", "NULL")}"""
