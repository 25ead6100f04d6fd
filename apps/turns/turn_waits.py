"""Pausing a turn for its waits, and waking it. Both sides hold the session's lock, so no decision is missed."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from apps.accounts.models import User
from apps.agents.models import Agent
from apps.agents.reasons import Why
from apps.audit.endings import Ending
from apps.gateway.context import Outcome
from apps.servers.signals import definition_changed, user_signed_in
from apps.turns import awaited
from apps.turns.actions import cancel_session
from apps.turns.journal import Journal, writing
from apps.turns.locks import lock_sessions
from apps.turns.models import Session, SignInWait, Turn
from apps.turns.subagents.relay import relay_after_commit
from apps.turns.tool_blocks import Call
from apps.turns.turn_endings import finish
from apps.waits.actions import cancel_waits, close_all, pending_in
from apps.waits.models import CANCELLED, EXPIRED, Wait, kinds
from apps.waits.signals import wait_begun, wait_closed, wait_closing


def pause(journal: Journal, held: dict[Call, Outcome], user_id: int) -> None:
    """Give the turn up until its calls may go on, unless all that they waited for has happened meanwhile."""
    turn = journal.turn
    # Waits that were stored with their records come first. The others begin when the turn is next held.
    pending = pending_in(turn.pk) or _begin_waits(turn, held, user_id)
    if not pending:
        return
    by_call = {wait.call_id: wait for wait in pending}
    for call, outcome in held.items():
        block = call.block_for(outcome)
        is_news = turn.open_blocks.get(block["id"]) != block
        journal.show(block)
        if is_news and call.id in by_call and not by_call[call.id].is_announced_at_once:
            awaited.announce(journal, by_call[call.id])
    journal.change(lease_token=None, lost_workers=0, due_at=None)
    awaited.show_status(journal, pending)


@receiver(wait_closing)
def lock_before_the_wait(session_ids: Collection[UUID], **kwargs: Any) -> None:
    lock_sessions(session_ids)
    # A call that uses an approval holds its turn first, and would deadlock with the opposite order.
    list(Turn.objects.unfinished().filter(session__in=session_ids).select_for_update(no_key=True).values_list("pk"))


@receiver(wait_begun)
def announce_at_once(wait: Wait, **kwargs: Any) -> None:
    if wait.session_id and wait.turn_id:
        with suppress(ObjectDoesNotExist), writing(wait.session_id, wait.turn_id) as journal:
            awaited.announce(journal, wait)


@receiver(wait_closed)
def resume_after_the_last_wait(wait: Wait, ending: Ending | None, **kwargs: Any) -> None:
    """The turn takes its calls to the gateway again, and pauses anew if it still must."""
    if not (wait.session_id and wait.turn_id):
        return
    with suppress(ObjectDoesNotExist), writing(wait.session_id, wait.turn_id) as journal:
        turn = journal.turn
        if turn.finished_at:
            return
        awaited.announce(journal, wait)
        if ending and wait.status == EXPIRED and wait.expiry_fails_turn and not turn.halt_reason:
            finish(journal, Turn.Status.FAILED, error=ending.reason)
        elif turn.is_paused:
            if pending := pending_in(turn.pk):
                awaited.show_status(journal, pending)
            else:
                journal.wake()
        relay_after_commit(turn)


@receiver(user_signed_in)
@transaction.atomic
def end_waits_for_the_sign_in(user_id: int, server_id: int, **kwargs: Any) -> None:
    # A running turn may be pausing right now, in a transaction that has not seen this sign-in.
    begun = Turn.objects.unfinished().filter(session__user_id=user_id, started_at__isnull=False)
    lock_before_the_wait(set(begun.values_list("session_id", flat=True)))
    close_all(SignInWait.SIGNED_IN, only=SignInWait, requester_id=user_id, server_id=server_id)


@receiver(definition_changed)
def end_waits_for_a_server_that_has_gone(server_id: int, tool_ids: Any = None, **kwargs: Any) -> None:
    if tool_ids is None:
        close_all(CANCELLED, only=SignInWait, server_id=server_id)


@receiver(pre_delete, sender=Agent)
def end_waits_of_an_agent_that_has_gone(instance: Agent, **kwargs: Any) -> None:
    cancel_waits(Why.AGENT_DELETED(), turn_id__in=Turn.objects.unfinished().filter(session__agent=instance))


@receiver(pre_delete, sender=User)
def stop_before_the_sessions_go(instance: User, **kwargs: Any) -> None:
    busy = Turn.objects.unfinished().values("session_id")
    sessions = Session.objects.filter(user=instance, pk__in=busy).in_bulk()
    lock_sessions(sessions)
    for session in sessions.values():
        cancel_session(session)


def _begin_waits(turn: Turn, held: dict[Call, Outcome], user_id: int) -> list[Wait]:
    for call, outcome in held.items():
        kind = kinds()[str(outcome.waits_for)]
        wait = kind(call_id=call.id, session_id=turn.session_id, turn_id=turn.pk, requester_id=user_id)
        wait.begin(outcome.server_id)
    return pending_in(turn.pk)
