"""A call that has a record already: it is answered from it, goes on waiting, or starts under it."""

import json
from dataclasses import replace
from uuid import uuid4, uuid5

from django.utils import timezone

from apps.approvals.models import Approval
from apps.audit.endings import Ending, Status
from apps.core import bulk, loop
from apps.core.errors import Conflict
from apps.core.wordings import Reason
from apps.gateway import (
    access,
    admission,
    call_watch,
    effort,
    holds,
    outcomes,
    questioning,
    refusals,
    statements,
    stored,
    subagents,
    writer,
)
from apps.gateway.call import Call, Refusal
from apps.gateway.context import Outcome
from apps.gateway.database import patiently
from apps.gateway.passage import Overtaken, Passage
from apps.gateway.reasons import Why
from apps.gateway.records import Draft
from apps.gateway.stored import Stored
from apps.questions import reasons
from apps.questions.models import Question, unfinished
from apps.servers.client.call_rounds import answer_params
from apps.servers.elicitation import Way
from apps.waits.actions import close_all, expire_waits
from apps.waits.models import CANCELLED


async def look_up(passage: Passage) -> None:
    earlier = passage.earlier = await stored.find(passage.call_id)
    # Answers are for the round that the record was at.
    passage.asking = replace(passage.asking, rounds=0, answers={})
    if earlier is None:
        return
    operation = passage.operation
    if earlier.fingerprint and not (passage.context.in_turn or passage.claim):
        asked_now = await effort.arguments_of(operation)
        if asked_now.fingerprint != earlier.fingerprint:
            raise Conflict("This idempotency key was already used for another tool or other arguments.")
    if earlier.arguments is not None:
        # What was approved is what runs.
        passage.operation = replace(operation, given=earlier.arguments)


async def resume(call: Call, earlier: Stored) -> Outcome | Draft | None:
    if earlier.status == Status.PENDING_APPROVAL:
        return await _use_approval(call, earlier)
    if earlier.status == Status.STARTED and earlier.asks_agent:
        return await _wait_for_subagent(call, earlier)
    if earlier.status == Status.STARTED and earlier.has_asked:
        questions = await patiently(loop.in_thread(questioning.last_round, call.id))
        if earlier.is_parked or await _is_held_open(call, questions):
            return await _go_on_after(call, earlier, questions)
    if not call.context.in_turn:
        return await _answer_again(call, earlier)
    # A turn has one worker at a time, so whoever started its call has gone.
    if earlier.status != Status.STARTED:
        return outcomes.of_stored(earlier)
    return await _take_over(call, earlier, harmless=earlier.read_only and (call.tool is None or call.tool.read_only))


async def _answer_again(call: Call, earlier: Stored) -> Outcome:
    never_ran = (earlier.status == Status.CANCELLED or earlier.reason == Why.SIGN_IN_FIRST()) and not earlier.has_asked
    # A request that waits for a sub-agent comes here too, and must not begin another when someone stops the first.
    if never_ran and not (earlier.approval_id or earlier.asks_agent):
        # It had no effect and has no result, so its repeats agree on a new id and run under that.
        raise call.passage.follow(uuid5(call.id, "again"))
    if reason := access.caller_refusal(call.snapshot, call.context, call.time):
        call.id = uuid4()
        return await refusals.refuse(call, Refusal(Status.DENIED, reason))
    if len(earlier.result) >= bulk.LARGE_BYTES:
        await bulk.pace()
    return outcomes.of_stored(earlier)


async def _use_approval(call: Call, earlier: Stored) -> Outcome | Draft | None:
    assert earlier.expires_at is not None
    if earlier.expires_at <= timezone.now():
        await patiently(loop.in_thread(expire_waits, call_id=call.id))
        raise Overtaken
    if earlier.approval_status == Approval.Status.PENDING:
        return outcomes.of_stored(earlier)
    if refusal := call.refusal or await patiently(holds.refusal_of_approval(call, earlier)):
        return await _end(call, earlier, statements.USE_APPROVAL, refusals.ending_of(refusal))
    if sign_in := await admission.missing_sign_in(call):
        return await refusals.refuse(call, sign_in)
    return _start(call, earlier, statements.USE_APPROVAL)


async def _wait_for_subagent(call: Call, earlier: Stored) -> Outcome | Draft | None:
    if await subagents.is_at_work(call.id):
        # A trial must not keep the other calls of its batch from starting.
        return subagents.waiting(call.context, earlier) if call.passage.runs else None
    # Whoever recorded the call went before the sub-agent had begun. The record has charged the quotas.
    call.charges = call.marks = None
    return await _take_over(call, earlier, harmless=True)


async def _is_held_open(call: Call, questions: list[Question]) -> bool:
    """By a process that is still there, which may be another than the caller's."""
    if not questions or questions[0].way != Way.OPEN_CALL:
        return False
    if (await call_watch.state_of(call.id)).is_open:
        return True
    # It may have ended just now, with a result that must not be taken for lost.
    if (now := await stored.find(call.id)) and now.status != Status.STARTED:
        raise Overtaken
    await patiently(loop.in_thread(close_all, CANCELLED, only=Question, call_id=call.id))
    return False


async def _go_on_after(call: Call, earlier: Stored, questions: list[Question]) -> Outcome | Draft | None:
    if pending := [question for question in questions if question.status == Question.Status.PENDING]:
        if pending[0].is_pending:
            return questioning.outcome_of(earlier, pending)
        await patiently(loop.in_thread(expire_waits, call_id=call.id))
        raise Overtaken
    if earlier.is_parked:
        return await _next_round(call, earlier, questions)
    if not call.passage.runs:
        return None
    await call_watch.until(call.id, lambda state: not state.is_working)
    raise Overtaken


async def _next_round(call: Call, earlier: Stored, questions: list[Question]) -> Outcome | Draft | None:
    first = questions[0]
    statement = statements.next_round(first.round)
    if objection := await questioning.objection(call, earlier, first):
        reason = Reason.join(objection, reasons.Why.ANSWER_NOT_SENT())
        return await _end(call, earlier, statement, unfinished(reason, Status.DENIED))
    if first.way == Way.REPEAT and any(question.action != "accept" for question in questions):
        return await _end(call, earlier, statement, unfinished(reasons.Why.VISIT_REFUSED()))
    responses = {question.key: question.response for question in questions if first.way == Way.NEXT_ROUND}
    answers = answer_params(responses, json.loads(first.request_state or "null"))
    call.passage.asking = replace(call.passage.asking, rounds=first.round, answers=answers)
    # Its first round has charged the quotas, and left its marks.
    call.charges = call.marks = None
    return _start(call, earlier, statement)


async def _take_over(call: Call, earlier: Stored, *, harmless: bool) -> Outcome | Draft | None:
    if harmless and not call.refusal and (earlier.approval_id or not call.cause):
        return _start(call, earlier, statements.TAKE_OVER)
    call.refusal = None
    ending = Ending.interrupted(Why.CALL_LOST_ITS_WORKER(), harmless=harmless)
    return await _end(call, earlier, statements.TAKE_OVER, ending)


def _start(call: Call, earlier: Stored, statement: str) -> Draft | None:
    if not call.passage.runs:
        return None
    draft = _rewriting(Draft.start(call), earlier, statement)
    _keep_decision(draft, earlier)
    return draft


async def _end(call: Call, earlier: Stored, statement: str, ending: Ending) -> Outcome:
    draft = _rewriting(Draft.of(call, ending.status), earlier, statement).ended(ending)
    # The record goes on naming the rule that first decided, unless another one now denies the call.
    if not (call.refusal and call.decision):
        _keep_decision(draft, earlier)
        draft.record.read_only = earlier.read_only
    draft.record.id = (await writer.write(draft)).checked().id
    if draft.record.id is None:
        raise Overtaken
    return outcomes.of_draft(draft, ending)


def _rewriting(draft: Draft, earlier: Stored, statement: str) -> Draft:
    draft.statement, draft.arguments, draft.record.approval_id = statement, b"", earlier.approval_id
    # Its receipt, and whether it is in doubt, were dealt with when it was first recorded.
    draft.terms.receipt, draft.terms.has_effects = None, False
    return draft


def _keep_decision(draft: Draft, earlier: Stored) -> None:
    record = draft.record
    record.effect, record.policy_id, record.policy_text = earlier.effect, earlier.policy_id, earlier.policy_text
