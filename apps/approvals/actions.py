"""Deciding approvals. They expire and are cancelled as every wait is."""

from collections.abc import Iterable
from datetime import timedelta

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.approvals.models import Approval, Grant, SignOff
from apps.approvals.reasons import Why
from apps.audit.endings import Ending, Status
from apps.core import jsontext
from apps.core.errors import Conflict
from apps.pauses.models import Pause
from apps.servers.models import Tool
from apps.waits import actions as waits

# An approval given at the last moment still leaves its caller time to use it.
TIME_TO_USE = timedelta(minutes=10)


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
    waits.close(approval, Approval.Status.APPROVED, decider_id=user.pk, decider_name=names, comment=comment)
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
    decision = {"decider_id": user.pk, "decider_name": user.username, "comment": comment}
    waits.close(approval, Approval.Status.REJECTED, ending, **decision)


def always_allowable(approvals: Iterable[Approval], user: User) -> set[int]:
    """Those that only the default asked for, if `user` makes grants."""
    asked = [a for a in approvals if a.is_pending and a.cause == Approval.Cause.DEFAULT]
    if not asked or not user.has_perm("approvals.add_grant"):
        return set()
    tools = Tool.objects.filter(pk__in=[a.record.tool_id or 0 for a in asked], state=Tool.State.ACTIVE)
    tool_ids = set(tools.values_list("pk", flat=True))
    return {approval.pk for approval in asked if approval.record.tool_id in tool_ids}


def drop_comments(record_ids: Iterable[int]) -> None:
    """A comment may quote the call."""
    Approval.objects.filter(record__in=record_ids).update(comment="")
    SignOff.objects.filter(approval__record__in=record_ids).update(comment="")


def _lock_for_decision(approval: Approval, theirs: QuerySet[SignOff]) -> None:
    if not theirs.exists():
        parties = "; ".join(map(str, approval.sign_offs.all()))
        raise PermissionDenied(_("You cannot decide this. It is for: %(parties)s.") % {"parties": parties})
    waits.lock(approval)
    if not approval.is_pending:
        raise Conflict(_("This approval is no longer pending."))
