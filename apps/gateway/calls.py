"""The one door: every tool call, from any route, is judged, recorded and run here."""

from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn
from uuid import UUID, uuid4, uuid5

from django.utils import timezone

from apps.core import bulk, logs, loop, tracing
from apps.core.errors import Conflict
from apps.gateway import access, actions, asking, database, limits, outcomes, records, refusals, running, snapshot
from apps.gateway.context import CallContext, Outcome
from apps.gateway.database import patiently
from apps.gateway.judging import Call, Refusal, judge
from apps.gateway.models import Approval
from apps.gateway.outcomes import UNFINISHED, Ending, Status, outcome_of
from apps.gateway.receipts import Claim
from apps.gateway.records import Row
from apps.servers import calls as upstream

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
        await claim.settle(None if outcome.status in UNFINISHED else outcome.call_id, at_once=True)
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


class Overtaken(Exception):
    """This call has a record that someone else wrote or changed. Read it again."""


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
        self.in_turn = context.turn_id is not None or context.fence is not None
        self.named = call_id is not None
        self.call_id = call_id or uuid4()
        self.first_try = True
        self.kept_if_refused = ""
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
        call.refusal = call.refusal or await _missing_sign_in(call)
        if self.runs or call.cause or call.refusal:
            call.refusal = await self.count.refusal(call) or call.refusal
        if call.refusal:
            await self._follow_earlier(call)
            return await self._refuse(call, call.refusal)

        assert call.tool is not None
        has_effects = not call.tool.read_only
        if has_effects and (running.is_being_cancelled(call) or (self.claim and self.claim.found_abandoned)):
            call.cause = Approval.Cause.IN_DOUBT
        if call.cause:
            return await self._ask(call)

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
        return await self._overtaken(call) if self.runs else None

    async def _refuse(self, call: Call, refusal: Refusal) -> Outcome:
        if isinstance(refusal, refusals.SignInNeeded):
            return await self._refuse_until_sign_in(call, refusal)
        if refusal.retry_after and not self.in_turn:
            # The caller is told to come back, so the id that they will come back with stays free.
            call.id = uuid4()
        ending = refusals.ending_of(refusal)
        row = await self._record_refusal(call, ending)
        if row["id"] is None:
            raise Overtaken
        return outcome_of(row, ending.result, retry_after=refusal.retry_after)

    async def _refuse_until_sign_in(self, call: Call, refusal: refusals.SignInNeeded) -> Outcome:
        """The call's own id stays free, for it to run under later. A turn that asks again gets no second record."""
        call.id = uuid5(call.id, "sign-in") if self.in_turn else uuid4()
        ending = replace(outcomes.sign_in_needed(refusal.url), status=refusal.status)
        row = await self._record_refusal(call, ending)
        return Outcome(
            "sign_in", ending.result, reason=ending.reason, server_id=row["server_id"], sign_in_url=refusal.url
        )

    async def _record_refusal(self, call: Call, ending: Ending) -> Row:
        self.kept_if_refused = self.kept_if_refused or await refusals.arguments_to_keep(call)
        row = records.row_for(call, ending=ending) | {"arguments": self.kept_if_refused}
        return row | await records.write(records.INSERT, call, row)

    async def _ask(self, call: Call) -> Outcome:
        await self._follow_earlier(call)
        if refusal := await refusals.refusal_to_hold(call):
            await self._follow_earlier(call)
            return await self._refuse(call, refusal)
        if self.claim:
            self.claim.hold(call, call.id, call.time)
        held = None
        try:
            held = await patiently(loop.in_thread(asking.ask, call))
        except asking.TooManyPending:
            return await self._refuse(call, replace(asking.TOO_MANY, retry_after=limits.MINUTE))
        finally:
            if not (held and held["id"]):
                await refusals.refund_hold(call)
        return outcome_of(held) if held and held["id"] else await self._overtaken(call)

    async def _resume(self, stored: Row) -> Outcome | None:
        by_key = not (self.in_turn or self.claim)
        if by_key and stored["fingerprint"] not in ("", (await self._judge(self.text)).fingerprint):
            raise Conflict("This idempotency key was already used for another tool or other arguments.")
        if stored["status"] == Status.PENDING_APPROVAL:
            return await self._use_approval(stored)
        if not self.in_turn:
            return await self._answer_again(stored)
        # A turn has one worker at a time, so whoever started its call has gone.
        return await self._take_over(stored) if stored["status"] == Status.STARTED else outcome_of(stored)

    async def _answer_again(self, stored: Row) -> Outcome:
        if stored["status"] == Status.CANCELLED and not stored["approval_id"]:
            # It had no effect and has no result, so its repeats agree on a new id and run under that.
            self.call_id = uuid5(self.call_id, "again")
            raise Overtaken
        self.snapshot = await snapshot.current()
        if reason := access.caller_refusal(self.snapshot, self.context, timezone.now()):
            call = await self._judge(self.text)
            call.id = uuid4()
            return await self._refuse(call, Refusal(Status.DENIED, reason))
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
        if sign_in := await _missing_sign_in(call):
            return await self._refuse_until_sign_in(call, sign_in)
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
            return await running.Attempt(call, row).start(statement)
        self.on_effects(True)
        try:
            return await running.Attempt(call, row).start(statement)
        finally:
            self.on_effects(False)

    async def _end(self, statement: str, call: Call, stored: Row, ending: Ending) -> Outcome:
        row = records.row_for(call, ending=ending)
        # The record goes on naming the rule that first decided, unless another one now denies the call.
        row |= {"approval_id": stored["approval_id"]} if call.refusal and call.decision else _decided_by(stored)
        report = await records.write(statement, call, row)
        if report["id"] is None:
            raise Overtaken
        return outcome_of(row | report, ending.result)

    async def _follow_earlier(self, call: Call) -> None:
        """Go on with the call that this one repeats, if there is one."""
        if self.claim and (earlier := await self.claim.earlier(call)):
            self.call_id = earlier
            raise Overtaken

    async def _overtaken(self, call: Call) -> NoReturn:
        await self._follow_earlier(call)
        raise Overtaken


async def _missing_sign_in(call: Call) -> refusals.SignInNeeded | None:
    assert call.tool is not None
    target = call.tool.server.target
    if target is None or not target.per_user:
        return None
    url = await patiently(upstream.sign_in_url(target, call.context.user_id))
    return refusals.SignInNeeded(Status.DENIED, outcomes.SIGN_IN_FIRST, url=url) if url else None


def _decided_by(stored: Row) -> Row:
    return {column: stored[column] for column in ("effect", "policy_id", "policy_text", "approval_id", "read_only")}
