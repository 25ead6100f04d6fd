"""What a call that does not run is told, and how much of it the record keeps."""

import hashlib
from dataclasses import dataclass, replace

from apps.gateway import limits, outcomes
from apps.gateway.judging import Call, Refusal
from apps.gateway.outcomes import Ending, Status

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
    return replace(Ending.error(refusal.status, refusal.reason), result=outcomes.error_result(text))


async def arguments_to_keep(call: Call) -> str:
    """Of a refused call: all of them while its caller's budget lasts, and then an excerpt and a digest."""
    if await REFUSED_BYTES.spend(call.context.user_id, _cost(call)) is None:
        return call.text
    digest = hashlib.sha256(call.text.encode()).hexdigest()
    note = f"[The record keeps only the start of {len(call.text):,} characters, whose SHA-256 is {digest}.]"
    return f"{call.text[:EXCERPT_LENGTH]}\n{note}"


async def refusal_to_hold(call: Call) -> Refusal | None:
    """Approvers must see all of a call's arguments, so one that is past the budget cannot wait for them."""
    wait = await HELD_BYTES.spend(call.context.user_id, _cost(call))
    if wait is None:
        return None
    reason = "The caller has sent too much data for approval in the last hour."
    return Refusal(Status.DENIED, reason, f"Try again in {wait} s, or with shorter arguments.", retry_after=wait)


async def refund_hold(call: Call) -> None:
    await HELD_BYTES.spend(call.context.user_id, -_cost(call))


def _cost(call: Call) -> int:
    return len(call.text.encode()) if len(call.text) > EXCERPT_LENGTH else 0
