"""What people do to sessions."""

from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID, uuid4

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.agents.models import Agent
from apps.core import jsontext, loop, prepared, traceparent, tracing
from apps.core.errors import Conflict, Overloaded
from apps.providers.vocabulary import Text
from apps.turns import broadcast, usage
from apps.turns.closing import close
from apps.turns.journal import journal_of
from apps.turns.locks import lock_session
from apps.turns.models import Message, Session, Turn
from apps.workspaces.models import Workspace

MAX_MESSAGE_CHARACTERS = 200_000
MAX_UNFINISHED_IN_SESSION = 20
# One user's turns that are ready but that no worker has taken. Past this, waiting would only grow.
MAX_BACKLOG = 1000
AUTOMATIC_TITLE_LENGTH = 60

WAITING = """
    SELECT (SELECT count(*) FROM turns_turn WHERE session_id = %s AND finished_at IS NULL),
           (SELECT count(*) FROM turns_turn JOIN turns_session session ON session.id = session_id
            WHERE status = 'queued' AND due_at IS NOT NULL AND user_id = %s)
"""
GIVE_TITLE = "UPDATE turns_session SET title = %s WHERE id = %s AND title = '' RETURNING id"


@dataclass(frozen=True, slots=True)
class Prompt:
    """A message for the model, or a `call` ({tool, arguments}) that a person makes directly."""

    text: str = ""
    call: dict[str, Any] | None = None

    def as_text(self) -> str:
        return f"/{self.call['tool']} {jsontext.dumps(self.call['arguments'])}" if self.call else self.text


def check_agent(user: User, agent: Agent | None) -> Agent:
    if agent is None:
        raise Conflict(_("This session's agent was deleted. Start a new session."))
    if not user.is_active or not agent.is_usable_by(user):
        raise PermissionDenied(_("This agent is not shared with you."))
    return agent


def check_workspace(user: User, workspace: Workspace | None) -> None:
    if workspace and not Workspace.objects.usable_by(user).filter(pk=workspace.pk).exists():
        raise PermissionDenied(_("This workspace is not shared with you."))


def start_session(session: Session) -> Session:
    check_agent(session.user, session.agent)
    check_workspace(session.user, session.workspace)
    session.save()
    return session


@transaction.atomic
def edit_session(session: Session, **changes: Any) -> Session:
    check_workspace(session.user, changes.get("workspace"))
    lock_session(session.pk)
    if changes.get("agent", session.agent) != session.agent and session.turns.unfinished().exists():
        raise Conflict(_("This session has an unfinished turn. Stop it first."))
    for name, value in changes.items():
        setattr(session, name, value)
    # Only these columns: a worker may be moving `last_seq` on right now.
    session.save(update_fields=list(changes))
    return session


@transaction.atomic
def accept_turn(session: Session, prompt: Prompt, *, idempotency_key: str = "", key_id: int | None = None) -> Turn:
    """Once this commits, the turn reaches a result whatever dies."""
    text = prompt.as_text()
    if len(text) > MAX_MESSAGE_CHARACTERS and not prompt.call:
        raise ValidationError(_("A message may have %(limit)s characters.") % {"limit": f"{MAX_MESSAGE_CHARACTERS:,}"})
    agent = check_agent(session.user, session.agent)
    last_seq = lock_session(session.pk)
    if idempotency_key and (earlier := session.turns.filter(idempotency_key=idempotency_key).first()):
        if earlier.messages.earliest("pk").parts != [Text(text)]:
            raise Conflict(_("This idempotencyKey was already used for another message."))
        return earlier
    if not prompt.call:
        usage.check_allowance(session.user, agent)
    ahead = _turns_ahead(session)

    turn = Turn(
        created_at=timezone.now(),
        session=session,
        position=last_seq + 1,
        idempotency_key=idempotency_key,
        key_id=key_id,
        traceparent=traceparent.continue_or_start(tracing.current.get()),
    )
    with journal_of(turn) as journal:
        direct = {"call": prompt.call} if prompt.call else {}
        message = journal.store(Message.Role.USER, [Text(text)], data=direct)
        journal.set_status(Turn.Status.QUEUED)
        block = {"id": str(uuid4()), "kind": "user", "text": text, "messageId": message.pk}
        journal.end(block | direct | {"idempotencyKey": idempotency_key})
        if not ahead:
            journal.wake()
    if not session.title:
        title = prompt.call["tool"] if prompt.call else " ".join(text[:1000].split())
        session.title = Truncator(jsontext.storable(title)).chars(AUTOMATIC_TITLE_LENGTH)
        prepared.rows(GIVE_TITLE, [session.title, session.pk])
    return turn


def _turns_ahead(session: Session) -> int:
    """Raises Overloaded if there is no room for one more."""
    ((ahead, backlog),) = prepared.rows(WAITING, [session.pk, session.user_id])
    if ahead >= MAX_UNFINISHED_IN_SESSION:
        raise Overloaded(_("This session already has %(count)d unfinished turns.") % {"count": ahead}, retry_after=5)
    if backlog >= MAX_BACKLOG:
        sentence = _("You already have %(count)s turns waiting for a worker. Try again shortly.")
        raise Overloaded(sentence % {"count": f"{backlog:,}"}, retry_after=10)
    return ahead


@transaction.atomic
def cancel_session(session: Session) -> list[UUID]:
    """End the running turn and the queued ones here and now. Their worker, dead or alive, is fenced off."""
    lock_session(session.pk)
    turns = list(session.turns.unfinished().select_for_update(no_key=True).order_by("position"))
    for turn in turns:
        with journal_of(turn) as journal:
            close(journal, Turn.Status.CANCELLED, error=_("The turn was stopped."))
        transaction.on_commit(partial(loop.call_soon, broadcast.stops().publish, turn.pk, None))
    return [turn.pk for turn in turns]


@transaction.atomic
def delete_session(session: Session) -> None:
    lock_session(session.pk)
    if session.turns.unfinished().exists():
        raise Conflict(_("This session has an unfinished turn. Stop it first."))
    session.delete()
