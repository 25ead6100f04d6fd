"""Calls that do not run: what their caller is told, and how much of them the record keeps."""

import hashlib
from dataclasses import dataclass, replace
from uuid import uuid4, uuid5

from apps.audit.endings import Ending, Status
from apps.core.results import error_result
from apps.gateway import database, limits, outcomes, records
from apps.gateway.context import Outcome
from apps.gateway.judging import Call, Refusal
from apps.gateway.records import Row
from apps.servers import tool_call as upstream

EXCERPT_LENGTH = 1000
# A refusal's detail may quote the arguments, and is stored as its result.
MAX_DETAIL_LENGTH = 2000

# Of the arguments that are longer than an excerpt, so many bytes are stored for one user in an hour.
REFUSED_BYTES = limits.Budget("refused", 8 * 1024 * 1024)
HELD_BYTES = limits.Budget("held", 16 * 1024 * 1024)


@dataclass(frozen=True, slots=True)
class SignInNeeded(Refusal):
    url: str = ""


def ending_of(refusal: Refusal) -> Ending:
    prefix = "The call was denied and did not run." if refusal.status == Status.DENIED else "The call did not run."
    text = f"{prefix} {refusal.reason} {refusal.detail[:MAX_DETAIL_LENGTH]}".strip()
    return replace(Ending.error(refusal.status, refusal.reason), result=error_result(text))


async def missing_sign_in(call: Call) -> SignInNeeded | None:
    assert call.tool is not None
    target = call.tool.server.target
    if target is None or not target.per_user:
        return None
    url = await database.patiently(upstream.sign_in_url(target, call.context.user_id))
    return SignInNeeded(Status.DENIED, outcomes.SIGN_IN_FIRST, url=url) if url else None


async def refuse(call: Call, refusal: Refusal) -> Outcome:
    """Record a call that has no record yet. If its caller is told to come back, its id stays free for that."""
    if isinstance(refusal, SignInNeeded):
        # A turn asks again each time it wakes, and gets no second record.
        call.id = uuid5(call.id, "sign-in") if call.context.in_turn else uuid4()
        ending = replace(outcomes.sign_in_needed(refusal.url), status=refusal.status)
        server_id = (await _record(call, ending))["server_id"]
        return Outcome(
            "sign_in",
            ending.result,
            reason=ending.reason,
            server_id=server_id,
            sign_in_url=refusal.url,
            waits_for="sign_in",
        )
    if (refusal.retry_after or refusal.until_resumed) and not call.context.in_turn:
        call.id = uuid4()
    ending = ending_of(refusal)
    row = await _record(call, ending)
    if row["id"] is None:
        raise records.Overtaken
    return outcomes.outcome_of(row, ending.result, retry_after=refusal.retry_after)


async def spend_on_hold(call: Call) -> Refusal | None:
    """Approvers must see all of a call's arguments, so one that is past the budget cannot wait for them."""
    wait = await HELD_BYTES.spend(call.context.user_id, _cost(call))
    if wait is None:
        return None
    reason = "The caller has sent too much data for approval in the last hour."
    return Refusal(Status.DENIED, reason, f"Try again in {wait} s, or with shorter arguments.", retry_after=wait)


async def refund_hold(call: Call) -> None:
    await HELD_BYTES.spend(call.context.user_id, -_cost(call))


async def _record(call: Call, ending: Ending) -> Row:
    row, cost = records.row_for(call, ending=ending), _cost(call)
    if await REFUSED_BYTES.spend(call.context.user_id, cost) is not None:
        row["arguments"], cost = _excerpt(call.text), 0
    try:
        return row | await records.write(records.INSERT, call, row)
    except records.Stale:
        await REFUSED_BYTES.spend(call.context.user_id, -cost)
        raise


def _excerpt(text: str) -> str:
    digest = hashlib.sha256(text.encode()).hexdigest()
    note = f"[The record keeps only the start of {len(text):,} characters, whose SHA-256 is {digest}.]"
    return f"{text[:EXCERPT_LENGTH]}\n{note}"


def _cost(call: Call) -> int:
    return len(call.text.encode()) if len(call.text) > EXCERPT_LENGTH else 0
