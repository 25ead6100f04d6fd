"""Deciding and closing approvals.

Locks are taken in one order: session and turn (by `approval_closing`), approval, record.
"""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts import notifications
from apps.accounts.models import User
from apps.approvals.models import Approval, Grant, SignOff, approval_url
from apps.approvals.reasons import Why
from apps.approvals.signals import approval_closed, approval_closing
from apps.audit.endings import Ending, Status
from apps.audit.models import CallRecord
from apps.core import jsontext
from apps.core.errors import Conflict
from apps.pauses.models import Pause
from apps.servers.models import Tool

# An approval given at the last moment still leaves its caller time to use it.
TIME_TO_USE = timedelta(minutes=10)
REQUESTED = "approval.requested"


@transaction.atomic
def approve(approval: Approval, *, user: User, always_allow: bool = False, comment: str = "") -> None:
    """Give each sign-off that `user` may. The last one lets the call run."""
    theirs = approval.sign_offs.open_to(user)
    _lock_for_decision(approval, theirs)
    if Pause.objects.filter(user=user).exists():
        raise PermissionDenied(_("You are paused, so you cannot approve calls."))
    if always_allow and approval.pk not in always_allowable([approval], user):
        raise PermissionDenied(_("Only an operator can always allow a tool, and only when no rule asked for approval."))
    comment = jsontext.storable(comment)
    signature = {"decider_id": user.pk, "decider_name": user.username, "comment": comment, "given_at": timezone.now()}
    if not theirs.filter(given_at=None).update(**signature):
        raise Conflict(_("Your part is approved already. The call waits for the others."))
    if approval.sign_offs.filter(given_at=None).exists():
        return
    names = ", ".join(dict.fromkeys(approval.sign_offs.order_by("given_at").values_list("decider_name", flat=True)))
    approval.expires_at = max(approval.expires_at, timezone.now() + TIME_TO_USE)
    _close(approval, Approval.Status.APPROVED, decider_id=user.pk, decider_name=names, comment=comment)
    if always_allow:
        made = {"granted_by": user.username, "approval_id": approval.pk}
        granted = {"agent_id": approval.record.agent_id, "tool_id": approval.record.tool_id}
        Grant.objects.get_or_create(**granted, defaults=made)


@transaction.atomic
def reject(approval: Approval, *, user: User, comment: str = "") -> None:
    """One party's no is enough, even after their own yes."""
    _lock_for_decision(approval, approval.sign_offs.refusable_by(user))
    comment = jsontext.storable(comment)
    detail = f"It did not run. Their comment: {comment}" if comment else "It did not run."
    ending = Ending.error(Status.REJECTED, Why.APPROVAL_REJECTED(name=str(user)), detail)
    _close(approval, Approval.Status.REJECTED, ending, decider_id=user.pk, decider_name=user.username, comment=comment)


def always_allowable(approvals: Iterable[Approval], user: User) -> set[int]:
    """Those that only the default asked for, if `user` makes grants."""
    asked = [a for a in approvals if a.is_pending and a.cause == Approval.Cause.DEFAULT]
    if not asked or not user.has_perm("approvals.add_grant"):
        return set()
    tools = Tool.objects.filter(pk__in=[a.record.tool_id or 0 for a in asked], state=Tool.State.ACTIVE)
    tool_ids = set(tools.values_list("pk", flat=True))
    return {approval.pk for approval in asked if approval.record.tool_id in tool_ids}


def expire_approvals(**narrowed_to: Any) -> None:
    overdue = Approval.objects.filter(expires_at__lte=timezone.now(), **narrowed_to)
    ending = Ending.error(Status.CANCELLED, Why.APPROVAL_EXPIRED(), "The call did not run.")
    for pk in list(overdue.unused().values_list("pk", flat=True)):
        _withdraw(overdue.filter(pk=pk), Approval.Status.EXPIRED, ending)


def cancel_approvals(reason: str, detail: str = "The call did not run.", **narrowed_to: Any) -> None:
    ending = Ending.error(Status.CANCELLED, reason, detail)
    _withdraw(Approval.objects.filter(**narrowed_to), Approval.Status.CANCELLED, ending)


def drop_comments(record_ids: Iterable[int]) -> None:
    """A comment may quote the call."""
    Approval.objects.filter(record__in=record_ids).update(comment="")
    SignOff.objects.filter(approval__record__in=record_ids).update(comment="")


def _lock_for_decision(approval: Approval, theirs: QuerySet[SignOff]) -> None:
    """Of two people who decide at once, the second waits here and then sees what the first did."""
    if not theirs.exists():
        parties = "; ".join(map(str, approval.sign_offs.all()))
        raise PermissionDenied(_("You cannot decide this. It is for: %(parties)s.") % {"parties": parties})
    if approval.session_id:
        approval_closing.send(Approval, session_id=approval.session_id)
    approval.refresh_from_db(from_queryset=Approval.objects.select_for_update())
    if not approval.is_pending:
        raise Conflict(_("This approval is no longer pending."))


def _close(approval: Approval, status: str, ending: Ending | None = None, **changes: Any) -> None:
    """`approval` is locked. With an `ending`, its call will never run."""
    for name, value in {"status": status, "closed_at": timezone.now(), **changes}.items():
        setattr(approval, name, value)
    approval.save()
    record = CallRecord.objects.filter(pk=approval.record_id, status=Status.PENDING_APPROVAL)
    record.update(approver_id=approval.decider_id, approver_name=approval.decider_name)
    if ending:
        record.update(**ending.columns(), finished_at=timezone.now())
    notifications.withdraw(event=REQUESTED, link=approval_url(approval.pk))
    approval_closed.send(Approval, approval=approval)


@transaction.atomic
def _withdraw(approvals: Any, status: str, ending: Ending) -> None:
    found = dict(approvals.unused().values_list("pk", "session_id"))
    for session_id in sorted(set(found.values()) - {None}):
        approval_closing.send(Approval, session_id=session_id)
    for approval in approvals.unused().filter(pk__in=found).order_by("pk").select_for_update(of=["self"]):
        _close(approval, status, ending)
