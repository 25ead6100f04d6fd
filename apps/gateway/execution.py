"""From the `started` record to the finished one. Whatever happens in between, the record says what is known."""

import asyncio
import json
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from django.utils import timezone

from apps.audit.endings import Ending, Status
from apps.core import bulk, loop
from apps.gateway import database, outcomes, records, refusals, snapshot
from apps.gateway.context import Outcome
from apps.gateway.judging import Call, Refusal, judge
from apps.gateway.records import Row
from apps.servers import tool_call as upstream
from apps.servers.errors import CallRejected, NotSent, OutcomeUnknown, SignInRequired
from apps.skills import SkillContext, registry

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Cancelling with this message leaves a call that was sent to the worker that takes the turn over.
HANDOVER = "handover"
# A call that has waited longer for its server, as for a process to start, is judged again before it is sent.
JUDGEMENT_HOLDS_SECONDS = 0.01

_in_flight: dict[tuple[int, str], set["Attempt"]] = {}


def is_being_cancelled(call: Call) -> bool:
    """Whether an identical call is on its way to `unknown`. A client that hangs up and retries beats that write."""
    twins = _in_flight.get((call.context.user_id, call.fingerprint), ())
    return any(twin.sent and twin.task is not None and twin.task.cancelling() for twin in twins)


class _RefusedMeanwhile(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class Attempt:
    def __init__(self, call: Call, row: Row) -> None:
        assert call.tool is not None
        self.call, self.tool, self.row = call, call.tool, row
        self.task = asyncio.current_task()
        self.sent = False
        self.began = time.monotonic()

    async def start(self, statement: str) -> Outcome | Row:
        """Write the `started` record and run the tool. If the statement wrote nothing, return its report."""
        report, cancel = await _uninterrupted(records.write(statement, self.call, self.row))
        if report["id"] is None:
            if cancel:
                raise cancel
            return report
        self.row["id"], self.began = report["id"], time.monotonic()
        identity = (self.call.context.user_id, self.call.fingerprint)
        twins = _in_flight.setdefault(identity, set())
        twins.add(self)
        try:
            return await self._run_and_finish(cancel)
        finally:
            twins.remove(self)
            if not twins:
                del _in_flight[identity]

    async def _run_and_finish(self, early_cancel: asyncio.CancelledError | None) -> Outcome:
        try:
            if early_cancel:
                raise early_cancel
            ending = await self._run()
        except asyncio.CancelledError as cancel:
            if cancel.args != (HANDOVER,) or not (self.sent or self.tool.read_only):
                reason = "The call was cancelled." if self.sent else "The call was stopped before it was sent."
                await _uninterrupted(self._finish(Ending.interrupted(reason, harmless=self._harmless)))
            raise
        outcome, late_cancel = await _uninterrupted(self._finish(ending))
        if late_cancel:
            raise late_cancel
        return outcome

    @property
    def _harmless(self) -> bool:
        return self.tool.read_only or not self.sent

    async def _run(self) -> Ending:
        try:
            result = await self._send()
        except _RefusedMeanwhile as refused:
            return refusals.ending_of(refused.refusal)
        except SignInRequired as needed:
            return outcomes.sign_in_needed(needed.url)
        except NotSent as error:
            return Ending.error(Status.FAILED, f"The call was not sent. {error}", error.detail)
        except CallRejected as error:
            return Ending.error(Status.FAILED, str(error), error.detail)
        except OutcomeUnknown as error:
            return Ending.interrupted(str(error), error.detail, harmless=self.tool.read_only, status=Status.FAILED)
        except TimeoutError:
            reason = f"The tool did not answer within {self.tool.server.timeout_seconds} s."
            return Ending.interrupted(reason, harmless=self._harmless, status=Status.FAILED)
        except Exception:
            logger.exception("Call %s broke off", self.call.id)
            reason = "The call broke off on an internal error."
            return Ending.interrupted(reason, harmless=self._harmless, status=Status.FAILED)
        if result.get("isError"):
            return Ending(Status.FAILED, "The tool reported an error.", result)
        return Ending(Status.SUCCEEDED, "", result)

    async def _send(self) -> dict[str, Any]:
        call, context, server = self.call, self.call.context, self.tool.server
        if server.target is None:
            assert call.agent is not None
            bases = tuple(sorted(call.agent.knowledge_base_ids))
            handed_down = SkillContext(
                context.user_id,
                context.agent_id,
                context.session_id,
                call.workspace_id,
                bases,
                record_id=self.row["id"],
            )
            self._mark_sent()
            async with asyncio.timeout(server.timeout_seconds):
                return await registry.run(server.code, self.tool.name, call.arguments, handed_down)
        return await upstream.call(
            server.target,
            self.tool.name,
            call.text,
            user_id=context.user_id,
            scope=str(context.session_id or f"user {context.user_id} key {context.key_id}"),
            traceparent=call.traceparent,
            on_progress=context.on_progress,
            hops=context.hops + 1,
            on_sending=self._last_check,
        )

    async def _last_check(self) -> None:
        if time.monotonic() - self.began > JUDGEMENT_HOLDS_SECONDS:
            call = self.call
            try:
                config = await snapshot.current()
            except database.Unavailable as error:
                raise NotSent(str(error)) from None
            if config.version != call.snapshot.version and (
                refusal := (await judge(config, call.context, call.id, call.wire_name, call.text)).refusal
            ):
                raise _RefusedMeanwhile(refusal)
        self._mark_sent()

    def _mark_sent(self) -> None:
        # After a long freeze the record may say `unknown` already, and someone may have found that nothing ran.
        if timezone.now() >= self.row["deadline"]:
            raise NotSent("Its deadline had passed.")
        self.sent = True

    async def _finish(self, ending: Ending) -> Outcome:
        if bulk.is_large(ending.result):
            await bulk.pace()
        try:
            columns = ending.columns()
        except ValueError:
            # JSON has no NaN, but some servers send it.
            finite = json.loads(json.dumps(ending.result), parse_constant=lambda name: None)
            return await self._finish(Ending(ending.status, ending.reason, finite))
        duration_ms = round((time.monotonic() - self.began) * 1000)
        row = self.row | columns | {"finished_at": timezone.now(), "duration_ms": duration_ms}
        # A turn has nothing to do without the database. Anyone else gets the result, while the write goes on waiting.
        patience = records.FINISH_PATIENCE_SECONDS if self.call.context.in_turn else database.PATIENCE_SECONDS
        try:
            if not await records.finish(row, patience) and (stored := await records.find(self.call.id)):
                return outcomes.outcome_of(stored)
        except database.Unavailable:
            loop.spawn(_finish_late(row))
        return outcomes.outcome_of(row, ending.result, sign_in_url=ending.sign_in_url)


async def _finish_late(row: Row) -> None:
    try:
        await records.finish(row)
    except database.Unavailable:
        logger.error("Call %s ended %s, but its record could not be finished", row["call_id"], row["status"])


async def _uninterrupted(write: Coroutine[Any, Any, T]) -> tuple[T, asyncio.CancelledError | None]:
    """Let a write end even if the caller is cancelled, or nobody would know whether it was made."""
    task = asyncio.create_task(write)
    cancel = None
    while not task.done():
        try:
            with suppress(Exception):
                await asyncio.shield(task)
        except asyncio.CancelledError as error:
            cancel = error
    if cancel and task.exception():
        raise cancel
    return task.result(), cancel
