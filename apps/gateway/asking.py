"""Holding a call for a person, and checking that what they gave still holds when the call comes to run."""

from django.db import connection, transaction

from apps.approvals.demands import Demand
from apps.approvals.models import Approval
from apps.approvals.petitions import Petition, open_approval
from apps.approvals.reasons import Why
from apps.audit.models import CallRecord
from apps.core import loop
from apps.core.wordings import Reason
from apps.gateway import records
from apps.gateway.judging import Call, Refusal
from apps.gateway.records import Row
from apps.policies.rules import APPROVAL
from apps.servers.models import Tool

TOO_MANY = Refusal(CallRecord.Status.DENIED, Why.TOO_MANY_APPROVALS(), "Try again when some of them have been decided.")
OTHER_APPROVERS = Refusal(CallRecord.Status.DENIED, Why.APPROVERS_LOST_THE_RIGHT(), "Call again to ask anew.")


@transaction.atomic
def ask(call: Call) -> Row:
    """Record the call as waiting and ask for its approval. `id` is None if another request did so first."""
    assert call.agent is not None
    assert call.tool is not None
    assert call.decision is not None
    row: Row = records.row_for(call, CallRecord.Status.PENDING_APPROVAL)
    with connection.cursor() as cursor:
        cursor.execute("SELECT gateway_in_doubt(%(caller_id)s, %(fingerprint)s)", row)
        # Whatever else asks for approval, this is what the approver most needs to know.
        if cursor.fetchone()[0] and not call.tool.read_only:
            call.cause = Approval.Cause.IN_DOUBT
        row["reason"] = _reason(call)
        cursor.execute(records.fenced(records.INSERT, call), row)
        report = records.checked(
            dict(zip([column[0] for column in cursor.description], cursor.fetchone(), strict=True))
        )
    if report["id"] is None:
        return report
    rules = [rule.text for rule in call.decision.rules]
    petition = Petition(report["id"], _demand(call), row["reason"], rules, call.agent.name, call.subject)
    return row | report | {"approval_id": open_approval(petition)}


async def refusal_of_approval(call: Call, stored: Row) -> Refusal | None:
    """Why the approval that was given is no longer enough."""
    if call.subject != stored["subject"]:
        return Refusal(CallRecord.Status.CANCELLED, Why.APPROVAL_OUTDATED(), "Call again to ask anew.")
    return None if await loop.in_thread(_demand(call).is_met_by, stored["approval_id"]) else OTHER_APPROVERS


def _demand(call: Call) -> Demand:
    assert call.decision is not None
    return Demand(call.cause, call.decision.approver_group_ids, call.is_repeat)


def _reason(call: Call) -> str:
    """Every cause, because one yes answers them all."""
    assert call.decision is not None
    assert call.tool is not None
    alarms = {
        Why.HELD_IN_DOUBT: call.cause == Approval.Cause.IN_DOUBT,
        Why.HELD_AS_CHANGED: call.tool.state == Tool.State.CHANGED,
        Why.HELD_AS_REPEAT: call.is_repeat,
    }
    sentences: list[str] = [why() for why, applies in alarms.items() if applies]
    if not sentences or (call.decision.rule and call.decision.effect == APPROVAL):
        sentences.append(call.decision.reason)
    return Reason.join(*sentences)
