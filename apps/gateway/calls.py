"""The one door: every tool call, from any route, is judged, recorded and run here."""

from dataclasses import replace
from typing import NoReturn
from uuid import UUID, uuid4

from django.utils import timezone

from apps.core import logs, loop, tracing
from apps.core.errors import Conflict
from apps.gateway import actions, asking, database, limits, outcomes, records, running, snapshot
from apps.gateway.context import CallContext, Outcome
from apps.gateway.judging import Call, Refusal, judge
from apps.gateway.models import Approval
from apps.gateway.outcomes import Ending, Status, outcome_of
from apps.gateway.records import Row
from apps.servers import calls as upstream

# Each new try follows a change that someone else committed meanwhile.
MAX_TRIES = 25


async def call_tool(context: CallContext, wire_name: str, arguments: str, *, call_id: UUID | None = None) -> Outcome:
    """Run a call, or hold or refuse it. `arguments` is JSON text.

    Given a `call_id` that has a record, this goes on with that call and never runs it twice. Without one, an
    identical call by the same caller stands for the call that is waiting for approval, if there is one.
    """
    with tracing.span("tool.call", context.traceparent, agent_id=context.agent_id, user_id=context.user_id) as facts:
        traced = replace(context, traceparent=tracing.current.get())
        outcome = await Passage(traced, wire_name, arguments, call_id, runs=True).complete()
        assert outcome is not None
        facts |= {"tool": wire_name[:64], "status": outcome.status, "call_log_id": outcome.record_id or 0}
        logs.activity("call", facts)
    return outcome


async def prepare_call(context: CallContext, wire_name: str, arguments: str, *, call_id: UUID) -> Outcome | None:
    """Like `call_tool`, but where that would run the tool this returns None."""
    return await Passage(context, wire_name, arguments, call_id, runs=False).complete()


class Overtaken(Exception):
    """Someone else wrote this call's record or approval first. Read it again."""


class Passage:
    """One request's way through the gateway."""

    def __init__(self, context: CallContext, wire_name: str, text: str, call_id: UUID | None, *, runs: bool) -> None:
        self.context, self.wire_name, self.text, self.runs = context, wire_name, text, runs
        self.named = call_id is not None
        self.call_id = call_id or uuid4()
        self.counted = False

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
        raise database.Unavailable("The configuration is changing too fast to judge this call. Try again shortly.")

    async def _judge(self, text: str) -> Call:
        return await judge(self.snapshot, self.context, self.call_id, self.wire_name, text)

    async def _begin(self) -> Outcome | None:
        call = await self._judge(self.text)
        if not call.refusal and (sign_in := await self._sign_in(call)):
            return sign_in
        if not call.refusal and (self.runs or call.cause) and not self.counted:
            call.refusal = await limits.count(call)
            self.counted = call.refusal is None
        if call.refusal:
            return await self._refuse(call, call.refusal)

        assert call.tool is not None
        has_effects = not call.tool.read_only
        if has_effects and running.is_being_cancelled(call):
            call.cause = Approval.Cause.IN_DOUBT
        if call.cause:
            return await self._ask(call)

        row = records.row_for(call) | {"retry_key": self._retry_key(call), "has_effects": has_effects}
        if self.runs:
            started = await running.Attempt(call, row).start(records.INSERT)
        else:
            started = await records.write(records.INSERT, call, row | {"write": False})
        if isinstance(started, Outcome):
            return started
        if started["in_doubt"]:
            call.cause = Approval.Cause.IN_DOUBT
            return await self._ask(call)
        return self._overtaken(started) if self.runs else None

    async def _refuse(self, call: Call, refusal: Refusal) -> Outcome:
        ending = _ending(refusal)
        row = records.row_for(call, ending=ending) | {"retry_key": self._retry_key(call)}
        report = self._written(await records.write(records.INSERT, call, row))
        return outcome_of(row | report, ending.result, retry_after=refusal.retry_after)

    async def _ask(self, call: Call) -> Outcome:
        try:
            return outcome_of(self._written(await loop.in_thread(asking.ask, call, retry_key=self._retry_key(call))))
        except asking.TooManyPending:
            return await self._refuse(call, asking.TOO_MANY)

    async def _resume(self, stored: Row) -> Outcome | None:
        in_turn = self.context.turn_id is not None or self.context.fence is not None
        if self.named and not in_turn and stored["fingerprint"] not in ("", (await self._judge(self.text)).fingerprint):
            raise Conflict("This idempotency key was already used for another tool or other arguments.")
        if stored["status"] == Status.PENDING_APPROVAL:
            return await self._use_approval(stored)
        # A turn has one worker at a time, so whoever started its call has gone. Elsewhere it may be running still.
        if stored["status"] == Status.STARTED and in_turn:
            return await self._take_over(stored)
        if stored["retry_key"]:
            await database.fetch(records.FORGET_RETRY, stored)
        return outcome_of(stored)

    async def _use_approval(self, stored: Row) -> Outcome | None:
        if stored["expires_at"] <= timezone.now():
            await loop.in_thread(actions.expire_approvals, call_id=self.call_id)
            raise Overtaken
        if stored["approval_status"] == Approval.Status.PENDING:
            return outcome_of(stored)
        if not self.runs:
            self.snapshot = await snapshot.current()
        call = await self._judge(stored["arguments"])
        if refusal := call.refusal or await asking.refusal_of_approval(call, stored):
            return await self._end(records.USE_APPROVAL, call, stored, _ending(refusal))
        return await self._sign_in(call) or await self._start(records.USE_APPROVAL, call, stored)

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
        row = records.row_for(call) | _decided_by(stored) | {"read_only": call.tool.read_only}
        started = await running.Attempt(call, row).start(statement)
        return started if isinstance(started, Outcome) else self._overtaken(started)

    async def _end(self, statement: str, call: Call, stored: Row, ending: Ending) -> Outcome:
        row = records.row_for(call, ending=ending)
        # The record goes on naming the rule that first decided, unless another one now denies the call.
        row |= {"approval_id": stored["approval_id"]} if call.refusal and call.decision else _decided_by(stored)
        return outcome_of(row | self._written(await records.write(statement, call, row)), ending.result)

    async def _sign_in(self, call: Call) -> Outcome | None:
        assert call.tool is not None
        target = call.tool.server.target
        if target is None or not target.per_user:
            return None
        url = await upstream.sign_in_url(target, self.context.user_id)
        if url is None:
            return None
        # No record is written, so nothing else would notice that the snapshot is old.
        if (await snapshot.current()).version != call.snapshot.version:
            raise records.Stale
        ending = outcomes.sign_in_needed(url)
        return Outcome("sign_in", ending.result, reason=ending.reason, server_id=target.id, sign_in_url=url)

    def _retry_key(self, call: Call) -> str | None:
        return None if self.named else call.retry_key

    def _written(self, report: Row) -> Row:
        return report if report["id"] is not None else self._overtaken(report)

    def _overtaken(self, report: Row) -> NoReturn:
        self.call_id = report.get("held_as") or self.call_id
        raise Overtaken


def _decided_by(stored: Row) -> Row:
    return {column: stored[column] for column in ("effect", "policy_id", "policy_text", "approval_id", "read_only")}


def _ending(refusal: Refusal) -> Ending:
    ending = Ending.error(refusal.status, refusal.reason)
    prefix = "The call was denied and did not run." if refusal.status == Status.DENIED else "The call did not run."
    return Ending(
        ending.status, ending.reason, outcomes.error_result(f"{prefix} {refusal.reason} {refusal.detail}".strip())
    )
