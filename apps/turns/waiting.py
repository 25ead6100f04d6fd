"""Pausing a turn for a person, and waking it. Both sides hold the session's lock, so no decision is missed."""

from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone

from apps.accounts.models import User
from apps.agents.models import Agent
from apps.approvals.models import Approval
from apps.approvals.signals import approval_closed, approval_closing
from apps.gateway.context import Outcome
from apps.servers.oauth.state import connect_url, is_signed_in
from apps.servers.signals import definition_changed, user_signed_in
from apps.turns.actions import cancel_session
from apps.turns.journal import Journal, writing
from apps.turns.locks import lock_session
from apps.turns.models import Session, Turn, TurnQuerySet
from apps.turns.tool_blocks import Call

SIGN_IN_WAIT = timedelta(hours=24)


def pending_approvals(turn_id: UUID) -> list[int]:
    return list(Approval.objects.filter(turn_id=turn_id, status="pending").order_by("pk").values_list("pk", flat=True))


def connect_urls(turn: Turn) -> list[str]:
    return [block["connectUrl"] for block in turn.open_blocks.values() if "connectUrl" in block]


def pause(journal: Journal, held: dict[Call, Outcome], user_id: int) -> None:
    """Give the turn up until its calls may go on, unless all that they waited for has happened meanwhile."""
    pending = pending_approvals(journal.turn.pk)
    server_ids = {outcome.server_id for outcome in held.values() if outcome.server_id and outcome.status == "sign_in"}
    if not pending and all(is_signed_in(server_id, user_id) for server_id in server_ids):
        return
    for call, outcome in held.items():
        block = call.block_for(outcome)
        is_news = journal.turn.open_blocks.get(block["id"]) != block
        journal.show(block)
        if is_news and block.get("approvalId") in pending:
            journal.emit("approval", approvalId=block["approvalId"], status="pending", blockId=block["id"])
    deadline = None if pending else timezone.now() + SIGN_IN_WAIT
    journal.change(lease_token=None, lost_workers=0, due_at=deadline, sign_in_deadline=deadline)
    journal.set_status(Turn.Status.WAITING, waitingFor="approval" if pending else "sign_in", approvalIds=pending)


@receiver(approval_closing)
def lock_before_the_approval(session_id: UUID | None, **kwargs: Any) -> None:
    if session_id:
        with suppress(ObjectDoesNotExist):
            lock_session(session_id)
        # A call that uses an approval holds its turn first, and would deadlock with the opposite order.
        list(Turn.objects.unfinished().filter(session_id=session_id).select_for_update(no_key=True).values_list("pk"))


@receiver(approval_closed)
def resume_after_the_last_decision(approval: Approval, **kwargs: Any) -> None:
    if not (approval.session_id and approval.turn_id):
        return
    with suppress(ObjectDoesNotExist), writing(approval.session_id, approval.turn_id) as journal:
        if journal.turn.finished_at:
            return
        journal.emit("approval", approvalId=approval.pk, status=approval.status, blockId=str(approval.call_id))
        if journal.turn.status == Turn.Status.WAITING and not pending_approvals(approval.turn_id):
            journal.wake()


@receiver(user_signed_in)
def resume_after_sign_in(user_id: int, **kwargs: Any) -> None:
    # Running turns too: one may be pausing right now, in a transaction that has not seen this sign-in.
    begun = Turn.objects.filter(session__user_id=user_id, started_at__isnull=False)
    _end_wait_for_sign_in(begun)


@receiver(definition_changed)
def resume_when_the_server_has_gone(server_id: int, tool_ids: Any = None, **kwargs: Any) -> None:
    if tool_ids is None:
        waiting = Turn.objects.unfinished().filter(sign_in_deadline__isnull=False).only("open_blocks")
        ids = [turn.pk for turn in waiting if connect_url(server_id) in connect_urls(turn)]
        _end_wait_for_sign_in(Turn.objects.filter(pk__in=ids))


@receiver(pre_delete, sender=Agent)
def resume_when_the_agent_has_gone(instance: Agent, **kwargs: Any) -> None:
    _end_wait_for_sign_in(Turn.objects.filter(session__agent=instance, sign_in_deadline__isnull=False))


@receiver(pre_delete, sender=User)
def stop_before_the_sessions_go(instance: User, **kwargs: Any) -> None:
    busy = Turn.objects.unfinished().values("session_id")
    for session in Session.objects.filter(user=instance, pk__in=busy).order_by("pk"):
        cancel_session(session)


def _end_wait_for_sign_in(turns: TurnQuerySet) -> None:
    """Each takes its call to the gateway again, and waits anew if it still must."""
    for session_id, turn_id in turns.unfinished().order_by("session_id").values_list("session_id", "pk"):
        with suppress(ObjectDoesNotExist), writing(session_id, turn_id) as journal:
            if journal.turn.sign_in_deadline:
                journal.change(sign_in_deadline=None)
                journal.wake()
