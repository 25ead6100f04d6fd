"""The one door: every tool call, from any route, is judged, recorded and run here."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn
from uuid import UUID, uuid4, uuid5

from django.utils import timezone

from apps.approvals import actions
from apps.approvals.models import Approval
from apps.approvals.petitions import TooManyPending
from apps.audit.endings import Ending, Status
from apps.core import bulk, loop
from apps.core.errors import Conflict
from apps.core.observability import logs, tracing
from apps.gateway import access, asking, database, execution, limits, receipts, records, refusals, snapshot, waiting
from apps.gateway.context import CallContext, Outcome
from apps.gateway.database import patiently
from apps.gateway.judging import Call, Refusal, judge
from apps.gateway.outcomes import SIGN_IN_FIRST, UNFINISHED, outcome_of
from apps.gateway.receipts import Claim
from apps.gateway.records import Overtaken, Row

# Each new try follows a change that someone else committed meanwhile.
MAX_TRIES = 25

# Told True before a call with effects is recorded as started, and False once it has ended or proved not to start.
EffectsCallback = Callable[[bool], None]


async def call_tool(
    context: CallContext,
    wire_name: str,
    arguments: str,
    *,
    call_id: UUID | None = None,
    claim: Claim | None = None,
    on_effects: EffectsCallback | None = None,
) -> Outcome:
    """Run a call, or hold or refuse it. `arguments` is JSON text.

    Given a `call_id` that has a record, this goes on with that call and never runs it twice. Given a `claim`, the call
    stands for an identical one whose answer its caller has not had yet. Given neither, the same holds, and returning
    the outcome counts as its delivery.
    """
    if call_id is None and claim is None:
        outcome = await call_tool(context, wire_name, arguments, claim=(claim := Claim()))
        await claim.settle(None if outcome.status in UNFINISHED else outcome.call_id)
        with suppress(database.Unavailable):
            await receipts.write_deliveries()
        return outcome
    with tracing.span("tool.call", context.traceparent, agent_id=context.agent_id, user_id=context.user_id) as facts:
        traced = replace(context, traceparent=tracing.current.get(), gets_receipt=claim is not None)
        ended = await Passage(traced, wire_name, arguments, call_id, claim, on_effects, runs=True).complete()
        assert ended is not None
        facts |= {"tool": wire_name[:64], "status": ended.status, "call_log_id": ended.record_id or 0}
        logs.activity("call", facts)
    return ended


async def prepare_call(context: CallContext, wire_name: str, arguments: str, *, call_id: UUID) -> Outcome | None:
    """Like `call_tool`, but where that would run the tool this returns None."""
    return await Passage(context, wire_name, arguments, call_id, runs=False).complete()


class Passage:
    """One request's way through the gateway."""

    def __init__(
        self,
        context: CallContext,
        wire_name: str,
        text: str,
        call_id: UUID | None,
        claim: Claim | None = None,
        on_effects: EffectsCallback | None = None,
        *,
        runs: bool,
    ) -> None:
        self.context, self.wire_name, self.text, self.runs = context, wire_name, text, runs
        self.claim, self.on_effects = claim, on_effects
        self.named = call_id is not None
        self.call_id = call_id or uuid4()
        self.first_try = True
        self.count = limits.Count()

    async def complete(self) -> Outcome | None:
        self.snapshot = await snapshot.latest()
        stored = await records.find(self.call_id) if self.named else None
        for _ in range(MAX_TRIES):
            try:
                return await (self._resume(stored) if stored else self._begin())
            except records.Stale:
                self.snapshot = await snapshot.current()
            except Overtaken:
                stored = await records.find(self.call_id)
            self.first_try = False
        raise database.Unavailable("The configuration is changing too fast to judge this call. Try again shortly.")

    async def _judge(self, text: str) -> Call:
        arguments = (self.snapshot, self.context, self.call_id, self.wire_name, text)
        if len(text) < bulk.LARGE_BYTES:
            return await judge(*arguments)
        await bulk.pace()
        with bulk.keeping_turn():
            return await judge(*arguments)

    async def _begin(self) -> Outcome | None:
        call = await self._judge(self.text)
        if self.claim and self.first_try and not self.named:
            self.call_id = call.id = self.claim.id_for(call)
            await receipts.catch_up(call)
        call.refusal = call.refusal or await refusals.missing_sign_in(call)
        if self.runs or call.cause or call.refusal:
            call.refusal = await self.count.refusal(call) or call.refusal
        if call.refusal:
            await self._follow_earlier(call)
            return await refusals.refuse(call, call.refusal)

        assert call.tool is not None
        has_effects = not call.tool.read_only
        if has_effects and (execution.is_being_cancelled(call) or (self.claim and self.claim.found_abandoned)):
            call.cause = Approval.Cause.IN_DOUBT
        if call.cause:
            return await self._ask(call)

        if self.claim and (twin := self.claim.missed_twin(call)):
            await self._follow_earlier(call, twin)
        row = records.row_for(call) | {"has_effects": has_effects}
        if self.runs:
            started = await self._attempt(records.INSERT, call, row)
        else:
            started = await records.write(records.INSERT, call, row | {"write": False})
        if isinstance(started, Outcome):
            return started
        if started["in_doubt"]:
            call.cause = Approval.Cause.IN_DOUBT
            return await self._ask(call)
        return await self._overtaken(call, started) if self.runs else None

    async def _ask(self, call: Call) -> Outcome:
        async with waiting.one_at_a_time(records.receipt_name(call)):
            return await self._hold_or_join(call)

    async def _hold_or_join(self, call: Call) -> Outcome:
        await self._follow_earlier(call)
        if refusal := await refusals.spend_on_hold(call):
            await self._follow_earlier(call)
            return await refusals.refuse(call, refusal)
        if self.claim:
            self.claim.hold(call, call.id, call.time)
        try:
            held = await patiently(loop.in_thread(asking.ask, call))
        except records.Stale:
            await refusals.refund_hold(call)
            raise
        except TooManyPending:
            await refusals.refund_hold(call)
            return await refusals.refuse(call, replace(asking.TOO_MANY, retry_after=limits.MINUTE))
        if held["id"] is None:
            await refusals.refund_hold(call)
            await self._overtaken(call, held)
        return outcome_of(held)

    async def _resume(self, stored: Row) -> Outcome | None:
        by_key = not (self.context.in_turn or self.claim)
        if by_key and stored["fingerprint"] not in ("", (await self._judge(self.text)).fingerprint):
            raise Conflict("This idempotency key was already used for another tool or other arguments.")
        if stored["status"] == Status.PENDING_APPROVAL:
            return await self._use_approval(stored)
        if not self.context.in_turn:
            return await self._answer_again(stored)
        # A turn has one worker at a time, so whoever started its call has gone.
        return await self._take_over(stored) if stored["status"] == Status.STARTED else outcome_of(stored)

    async def _answer_again(self, stored: Row) -> Outcome:
        if (stored["status"] == Status.CANCELLED or stored["reason"] == SIGN_IN_FIRST) and not stored["approval_id"]:
            # It had no effect and has no result, so its repeats agree on a new id and run under that.
            self.call_id = uuid5(self.call_id, "again")
            raise Overtaken
        self.snapshot = await snapshot.current()
        if reason := access.caller_refusal(self.snapshot, self.context, timezone.now()):
            call = await self._judge(self.text)
            call.id = uuid4()
            return await refusals.refuse(call, Refusal(Status.DENIED, reason))
        if len(stored["result"]) >= bulk.LARGE_BYTES:
            await bulk.pace()
        return outcome_of(stored)

    async def _use_approval(self, stored: Row) -> Outcome | None:
        if stored["expires_at"] <= timezone.now():
            await patiently(loop.in_thread(actions.expire_approvals, call_id=self.call_id))
            raise Overtaken
        if stored["approval_status"] == Approval.Status.PENDING:
            return outcome_of(stored)
        if not self.runs:
            self.snapshot = await snapshot.current()
        call = await self._judge(stored["arguments"])
        if refusal := call.refusal or await patiently(asking.refusal_of_approval(call, stored)):
            return await self._end(records.USE_APPROVAL, call, stored, refusals.ending_of(refusal))
        if sign_in := await refusals.missing_sign_in(call):
            return await refusals.refuse(call, sign_in)
        return await self._start(records.USE_APPROVAL, call, stored)

    async def _take_over(self, stored: Row) -> Outcome | None:
        call = await self._judge(stored["arguments"])
        harmless = stored["read_only"] and (call.tool is None or call.tool.read_only)
        if harmless and not call.refusal and (stored["approval_id"] or not call.cause):
            return await self._start(records.TAKE_OVER, call, stored)
        call.refusal = None
        ending = Ending.interrupted("The worker stopped while the call was running.", harmless=harmless)
        return await self._end(records.TAKE_OVER, call, stored, ending)

    async def _start(self, statement: str, call: Call, stored: Row) -> Outcome | None:
        if not self.runs:
            return None
        assert call.tool is not None
        row = records.row_for(call) | _decided_by(stored) | {"read_only": call.tool.read_only, "receipt": None}
        started = await self._attempt(statement, call, row)
        if not isinstance(started, Outcome):
            raise Overtaken
        return started

    async def _attempt(self, statement: str, call: Call, row: Row) -> Outcome | Row:
        if self.claim and row["receipt"]:
            self.claim.hold(call, call.id, call.time)
        if row["read_only"] or self.on_effects is None:
            return await execution.Attempt(call, row).start(statement)
        self.on_effects(True)
        try:
            ended = await execution.Attempt(call, row).start(statement)
        finally:
            self.on_effects(False)
        if self.claim and isinstance(ended, Outcome):
            self.claim.note_end(call)
        return ended

    async def _end(self, statement: str, call: Call, stored: Row, ending: Ending) -> Outcome:
        row = records.row_for(call, ending=ending)
        # The record goes on naming the rule that first decided, unless another one now denies the call.
        row |= {"approval_id": stored["approval_id"]} if call.refusal and call.decision else _decided_by(stored)
        report = await records.write(statement, call, row)
        if report["id"] is None:
            raise Overtaken
        return outcome_of(row | report, ending.result)

    async def _follow_earlier(self, call: Call, twin: UUID | None = None) -> None:
        """Go on with the call that this one repeats, if there is one."""
        if self.claim and (earlier := await self.claim.earlier(call, twin)):
            self.call_id = earlier
            raise Overtaken

    async def _overtaken(self, call: Call, report: Row) -> NoReturn:
        await self._follow_earlier(call, report["twin"])
        raise Overtaken


def _decided_by(stored: Row) -> Row:
    return {column: stored[column] for column in ("effect", "policy_id", "policy_text", "approval_id", "read_only")}
