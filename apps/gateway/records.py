"""A call's record as it is about to be written, with the terms on which it may be."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self
from uuid import UUID

from django.utils import timezone
from msgspec import Struct, structs

from apps.audit.endings import Ending, Status
from apps.audit.models import BETWEEN_ROUNDS
from apps.audit.result_images import Taken
from apps.core import jsontext
from apps.core.observability import traceparent
from apps.core.wordings import Part, stored_form
from apps.flow.marks import Left
from apps.gateway import database, statements
from apps.gateway.call import Call
from apps.gateway.operation import digest
from apps.gateway.spending import Share
from apps.policies.rules import ALLOW, APPROVAL

# Time for connecting and for the last write, on top of the server's timeout.
DEADLINE_MARGIN_SECONDS = 45
MAX_NAME_LENGTH = 200
MAX_MESSAGE_LENGTH = 10_000


class Record(Struct, kw_only=True):
    """A row of the call log, without its arguments and result."""

    id: int | None = None
    call_id: UUID
    created_at: datetime
    kind: str
    status: str
    caller_id: int
    caller_name: str = ""
    caller_groups: tuple[str, ...] = ()
    key_id: int | None
    agent_id: int
    agent_code: str = ""
    session_id: UUID | None
    turn_id: UUID | None
    parent_call_id: UUID | None = None
    trace_id: str
    client: str
    client_address: str
    user_message: str = ""
    server_id: int | None = None
    server_code: str = ""
    tool_id: int | None = None
    tool_name: str
    tool_hash: str = ""
    read_only: bool = False
    effect: str = ""
    policy_id: int | None = None
    policy_text: str = ""
    approval_id: int | None = None
    approver_name: str = ""
    reason: str = ""
    reason_parts: list[Part] = []
    fingerprint: str
    runner: str = ""
    deadline: datetime | None = None
    finished_at: datetime | None = None
    duration_ms: int | None = None


class Terms(Struct):
    """What the statement checks as it writes."""

    version: UUID
    fence_token: UUID | None
    judged_at: datetime
    # The receipt that it gets, unless an identical call has it.
    receipt: str | None = None
    # It must not start while an identical call is in doubt.
    has_effects: bool = False
    # Only check, and write nothing.
    is_trial: bool = False
    # What its start adds to quotas.
    charges: list[Share] | None = None
    # What this write adds to its trail.
    marks: Left | None = None


@dataclass(slots=True, eq=False)
class Draft:
    record: Record
    terms: Terms
    fence_sql: str
    arguments: bytes
    result: bytes = b""
    statement: str = statements.WRITE
    # Those that its result refers to.
    images: Sequence[Taken] = ()

    @classmethod
    def of(cls, call: Call, status: str) -> Self:
        fence = call.context.fence
        terms = Terms(call.snapshot.version, fence.token if fence else None, call.time)
        return cls(_record_of(call, status), terms, fence.sql if fence else "SELECT", call.arguments.encoded)

    @classmethod
    def start(cls, call: Call) -> Self:
        draft, tool = cls.of(call, Status.STARTED), call.admitted.tool
        seconds = tool.server.timeout_seconds + DEADLINE_MARGIN_SECONDS
        # No process holds an ask even at first, so that no crash can leave it in doubt.
        draft.record.runner = BETWEEN_ROUNDS if tool.asks_agent else database.RUNNER
        draft.record.deadline = draft.record.created_at + timedelta(seconds=seconds)
        draft.terms.charges, draft.terms.marks = call.charges, call.marks
        draft.terms.has_effects, draft.terms.is_trial = not tool.read_only, not call.passage.runs
        draft.terms.receipt = call.receipt_name if call.passage.claim and not tool.read_only else None
        return draft

    @classmethod
    def held(cls, call: Call, reason: str) -> Self:
        draft = cls.of(call, Status.PENDING_APPROVAL)
        draft.record.reason, draft.record.reason_parts = stored_form(reason)
        draft.terms.receipt = call.receipt_name if call.passage.claim else None
        return draft

    def ended(self, ending: Ending) -> "Draft":
        reason, parts = stored_form(ending.reason)
        record = structs.replace(
            self.record, status=str(ending.status), reason=reason, reason_parts=parts, finished_at=timezone.now()
        )
        if record.id is None:
            return Draft(record, self.terms, self.fence_sql, self.arguments, ending.stored_result(), self.statement)
        # A record that has been written keeps its arguments and message, so they need not travel again.
        record.user_message = ""
        result, images = ending.stored_apart()
        return Draft(record, self.terms, self.fence_sql, b"", result, images=images)

    @property
    def size(self) -> int:
        return len(self.arguments) + len(self.result)


def excerpt(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    note = f"[The record keeps only the start of {len(text):,} characters, whose SHA-256 is {digest(text)}.]"
    return f"{text[:length]}\n{note}"


def _record_of(call: Call, status: str) -> Record:
    context, operation, tool = call.context, call.passage.operation, call.tool
    record = Record(
        call_id=call.id,
        created_at=timezone.now(),
        kind=str(tool.kind if tool else call.passage.meant_kind),
        status=str(status),
        caller_id=context.user_id,
        key_id=context.key_id,
        agent_id=context.agent_id,
        session_id=context.session_id,
        turn_id=context.turn_id,
        parent_call_id=context.above.call_id if context.above else None,
        trace_id=traceparent.trace_id(traceparent.continue_or_start(call.passage.traceparent)),
        client=context.client.name,
        client_address=context.client.address,
        tool_name=tool.name if tool else jsontext.storable(operation.target[:MAX_NAME_LENGTH]),
        fingerprint=call.arguments.fingerprint,
    )
    if person := call.person:
        record.caller_name, record.caller_groups = person.name, person.group_names
    if call.agent:
        record.agent_code = call.agent.code
    if tool:
        record.server_id, record.server_code = tool.server.id, tool.server.code
        record.tool_id, record.tool_hash, record.read_only = tool.id, tool.definition_hash, tool.read_only
    if context.user_message and not record.read_only:
        record.user_message = excerpt(context.user_message, MAX_MESSAGE_LENGTH)
    if call.is_granted:
        record.effect, record.policy_text = ALLOW, call.grant
    elif decision := call.decision:
        record.effect = APPROVAL if call.cause else str(decision.effect)
        if rule := decision.rule:
            record.policy_id, record.policy_text = rule.id, rule.text
    return record
