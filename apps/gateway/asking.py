"""Holding a call for a person, and checking that what they gave still holds when the call comes to run."""

from datetime import timedelta

from django.conf import settings
from django.db import connection, transaction
from django.utils import translation

from apps.accounts.models import Group, User
from apps.accounts.notifications import notify
from apps.audit.models import CallRecord
from apps.core import loop
from apps.gateway import actions, records
from apps.gateway.judging import Call, Refusal
from apps.gateway.models import Approval, SignOff, approval_url
from apps.gateway.records import Row
from apps.policies.rules import APPROVAL
from apps.servers.models import Tool

# A turn stops at its approval. An outside agent can go on asking, and would bury the approvers.
MAX_PENDING = 500
TOO_MANY = Refusal(
    CallRecord.Status.DENIED,
    "The caller has too many calls waiting for approval.",
    "Try again when some of them have been decided.",
)
OTHER_APPROVERS = Refusal(
    CallRecord.Status.DENIED, "Those who approved this call can no longer approve it.", "Call again to ask anew."
)


class TooManyPending(Exception):
    """Nothing was written."""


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

    outside_turns = Approval.objects.pending().filter(requester_id=call.context.user_id, turn_id=None)
    if call.context.turn_id is None and outside_turns.count() >= MAX_PENDING:
        raise TooManyPending

    approval = Approval.objects.create(
        record_id=report["id"],
        call_id=call.id,
        session_id=call.context.session_id,
        turn_id=call.context.turn_id,
        cause=str(call.cause),
        reason=row["reason"],
        rule="\n".join(rule.text for rule in call.decision.rules),
        requester_id=call.context.user_id,
        agent_name=call.agent.name,
        subject=call.subject,
        expires_at=row["created_at"] + timedelta(hours=settings.INTERLOCK_APPROVAL_HOURS),
    )
    SignOff.objects.bulk_create(_sign_offs_for(call, approval))
    CallRecord.objects.filter(pk=report["id"]).update(approval_id=approval.pk)
    # Mail and chat rooms are read by more people than may see the arguments, so those stay behind the link.
    notify(
        approval.deciders().exclude(pk=approval.requester_id) if approval.session_id else approval.deciders(),
        event=actions.REQUESTED,
        title=f"Approval needed: {call.tool.name}",
        text=f"{row['caller_name']} asks to call {call.tool.name} through {call.agent.name}. {approval.reason}",
        link=approval_url(approval.pk),
    )
    return row | report | {"approval_id": approval.pk}


async def refusal_of_approval(call: Call, stored: Row) -> Refusal | None:
    """Why the approval that was given is no longer enough."""
    if call.subject != stored["subject"]:
        return Refusal(CallRecord.Status.CANCELLED, actions.TOOL_CHANGED, "Call again to ask anew.")
    return None if await loop.in_thread(_still_signed, call, stored["approval_id"]) else OTHER_APPROVERS


def _still_signed(call: Call, approval_id: int) -> bool:
    """Whether those who approved could, today, approve all that the call needed then and needs now."""
    approval = Approval.objects.get(pk=approval_id)
    given = list(approval.sign_offs.all())
    deciders = User.objects.filter(pk__in=[sign_off.decider_id for sign_off in given if sign_off.decider_id])
    needed = [*given, *(sign_off for sign_off in _sign_offs_for(call, approval) if sign_off.group_id)]
    return all(deciders.filter(sign_off.signers()).exists() for sign_off in needed)


def _sign_offs_for(call: Call, approval: Approval) -> list[SignOff]:
    assert call.decision is not None
    group_ids = call.decision.approver_group_ids
    names = dict(Group.objects.filter(pk__in=group_ids).values_list("pk", "name"))
    needed = [
        SignOff(approval=approval, party=SignOff.Party.GROUP, group_id=pk, group_name=names.get(pk, ""))
        for pk in group_ids
    ]
    # The requester may be the very one who was misled, or who wants to try again.
    if call.cause in (Approval.Cause.CHANGED, Approval.Cause.IN_DOUBT):
        needed.append(SignOff(approval=approval, party=SignOff.Party.APPROVER))
    elif call.is_repeat or not needed:
        needed.append(SignOff(approval=approval, party=SignOff.Party.REQUESTER))
    return needed


def _reason(call: Call) -> str:
    """Every cause, because one yes answers them all."""
    assert call.decision is not None
    assert call.tool is not None
    alarms = {
        Approval.Cause.IN_DOUBT: call.cause == Approval.Cause.IN_DOUBT,
        Approval.Cause.CHANGED: call.tool.state == Tool.State.CHANGED,
        Approval.Cause.REPEAT: call.is_repeat,
    }
    with translation.override(None):
        sentences = [f"{cause.label}." for cause, applies in alarms.items() if applies]
    if not sentences or (call.decision.rule and call.decision.effect == APPROVAL):
        sentences.append(call.decision.reason)
    return " ".join(sentences)
