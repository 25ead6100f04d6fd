"""The chain up to the record: caller, pause, binding, rules, schema, grant. It reads a snapshot and changes nothing."""

import asyncio
import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils import timezone

from apps.approvals.models import Approval
from apps.audit.models import CallRecord
from apps.core import jsontext, schemas
from apps.core.observability import traceparent
from apps.gateway import access
from apps.gateway.context import CallContext
from apps.gateway.snapshot import AgentEntry, Person, Snapshot, ToolEntry
from apps.policies.models import Policy
from apps.policies.rules import DEFAULT_ALLOW, Decision, decide
from apps.servers.models import Tool

MAX_ARGUMENTS_LENGTH = 4 * 1024 * 1024
MAX_HOPS = 4
MAX_SCHEMA_SECONDS = 2.0
# Work beyond these moves to a thread, where it holds up no other call.
INLINE_LENGTH = 16 * 1024
INLINE_SECONDS = 0.01

DENIED, INVALID = CallRecord.Status.DENIED, CallRecord.Status.INVALID

GRANTED = replace(DEFAULT_ALLOW, reason="No rule applies, and a grant allows this tool.")

_threads = ThreadPoolExecutor(2, thread_name_prefix="judging")


@dataclass(frozen=True, slots=True)
class Refusal:
    status: str
    # Operators see the reason, so only the detail, which goes to the caller, may quote arguments.
    reason: str
    detail: str = ""
    retry_after: int | None = None
    # The caller is told to come back once it is over, however long that takes.
    until_resumed: bool = False


@dataclass(slots=True)
class Call:
    """One call, as one snapshot sees it."""

    id: UUID
    context: CallContext
    snapshot: Snapshot
    wire_name: str
    time: datetime
    traceparent: str
    person: Person | None
    agent: AgentEntry | None
    tool: ToolEntry | None
    # The JSON text that is stored, shown to approvers and run.
    text: str = ""
    arguments: Any = None
    fingerprint: str = ""
    workspace_id: int | None = None
    decision: Decision | None = None
    refusal: Refusal | None = None
    # Why it needs approval, if it does.
    cause: Approval.Cause | None = None
    # The grant that lets it run unasked, as the record names it.
    grant: str = ""

    @property
    def is_repeat(self) -> bool:
        return self.fingerprint in self.context.already_ran

    @property
    def subject(self) -> str:
        """What an approval is given for, besides the arguments."""
        assert self.tool is not None
        tool, context = self.tool, self.context
        place = tool.server.address if tool.server.target else self.workspace_id
        return _digest(repr((context.user_id, context.agent_id, tool.id, tool.definition_hash, tool.state, place)))


async def judge(snapshot: Snapshot, context: CallContext, call_id: UUID, wire_name: str, text: str) -> Call:
    call = Call(
        id=call_id,
        context=context,
        snapshot=snapshot,
        wire_name=wire_name,
        time=timezone.now(),
        traceparent=traceparent.continue_or_start(context.traceparent),
        person=snapshot.people.get(context.user_id),
        agent=snapshot.agents.get(context.agent_id),
        tool=snapshot.tools.get(wire_name),
    )
    if len(text) <= INLINE_LENGTH:
        with suppress(schemas.TooSlow):
            call.refusal = _examine(call, text, INLINE_SECONDS)
            return call
    try:
        call.refusal = await asyncio.wrap_future(_threads.submit(_examine, call, text, MAX_SCHEMA_SECONDS))
    except schemas.TooSlow:
        call.refusal = Refusal(INVALID, "Checking the arguments against the tool's schema took too long.")
    return call


def _examine(call: Call, text: str, seconds: float) -> Refusal | None:
    unreadable = _read_arguments(call, text)
    if reason := access.caller_refusal(call.snapshot, call.context, call.time):
        return Refusal(DENIED, reason)
    person, agent, tool = call.person, call.agent, call.tool
    assert person is not None
    assert agent is not None
    if reason := access.pause_refusal(call.snapshot, call.context, tool):
        return Refusal(DENIED, reason, "Do not try again until an operator has resumed.", until_resumed=True)
    if call.context.hops >= MAX_HOPS:
        return Refusal(DENIED, f"The call has passed {MAX_HOPS} gateways already, so it is taken for a loop.")
    if tool is None:
        return Refusal(INVALID, "There is no tool of this name.", "Use one of the tools that you were offered.")
    if reason := access.tool_refusal(agent, tool):
        return Refusal(DENIED, reason)
    if unreadable:
        return unreadable

    call.workspace_id = access.usable_workspace(call.snapshot, person, call.context.workspace_id or agent.workspace_id)
    facts = access.facts(person, agent, tool, call.arguments, call.time)
    call.decision = decision = decide(call.snapshot.rules_for(agent, tool), facts)
    if decision.effect == Policy.Effect.DENY:
        return Refusal(DENIED, decision.reason)

    try:
        problems = tool.schema.problems(call.arguments, seconds=seconds)
    except schemas.UnusableSchema as error:
        return Refusal(INVALID, f"The tool's input schema is malformed or refers outside itself ({error}).")
    if problems:
        return Refusal(INVALID, "The arguments do not fit the tool's schema.", "\n".join(problems))

    if tool.state == Tool.State.CHANGED:
        call.cause = Approval.Cause.CHANGED
    elif call.is_repeat:
        call.cause = Approval.Cause.REPEAT
    elif decision.effect == Policy.Effect.ALLOW:
        return None
    elif decision.rule:
        call.cause = Approval.Cause.RULE
    elif grant := call.snapshot.grants.get((agent.id, tool.id)):
        call.grant, call.decision = grant, GRANTED
    else:
        call.cause = Approval.Cause.DEFAULT
    return None


def _read_arguments(call: Call, text: str) -> Refusal | None:
    try:
        if len(text) > MAX_ARGUMENTS_LENGTH:
            raise ValueError(f"they are longer than {MAX_ARGUMENTS_LENGTH:,} characters")
        call.arguments = jsontext.loads(text.strip() or "{}")
        if not isinstance(call.arguments, dict):
            raise ValueError("they are valid JSON, but not an object")
    except ValueError as error:
        call.text = jsontext.storable(text[:MAX_ARGUMENTS_LENGTH])
        call.fingerprint = _digest(f"{call.wire_name!r} {call.text}")
        return Refusal(INVALID, "The arguments cannot be read as a JSON object.", f"Cause: {error}.")
    # Written out again, so that a repeated key cannot show an approver one value and give the tool another.
    call.text = jsontext.dumps(call.arguments)
    call.fingerprint = _digest(f"{call.wire_name!r} {schemas.canonical(call.text)}")
    return None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
