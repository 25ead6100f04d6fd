"""Finds or starts the turn that answers a request, so that no retry repeats its effects."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from apps.accounts.models import Key
from apps.agents.models import Agent
from apps.core.db.transactions import hold_lock
from apps.openai_api import digests, histories, labels
from apps.openai_api.errors import Refusal
from apps.openai_api.fields import Asked
from apps.openai_api.messages import Said
from apps.openai_api.models import Exchange
from apps.turns import actions, turn_admission
from apps.turns.forks import fork_session
from apps.turns.models import Message, Session, Turn

TAG = "v1"
# For so long after a turn's end, the same request fetches an answer that was not delivered, or retries a failure.
KEPT_FOR = timedelta(hours=1)
# An SDK may give up on an answer that we took for delivered. Its pause before the next try is shorter than this.
IN_TRANSIT = timedelta(seconds=30)
# Of the requests that had the same messages, so many are looked at for the one whose answer a client holds.
MAX_CANDIDATES = 20

_newest = Exchange.objects.select_related("turn").defer("turn__briefing").order_by("-created_at")


@dataclass(frozen=True, slots=True)
class Sender:
    key: Key
    idempotency_key: str
    # Its SDK says that it has sent this request before.
    is_retrying: bool


@transaction.atomic
def turn_for(asked: Asked, agent: Agent, sender: Sender) -> Turn:
    key = sender.key
    setting = digests.of(key.pk, agent.pk, asked.instruction, asked.end_user)
    conversation = digests.of_conversation(setting, asked.messages)
    request = digests.of(conversation, asked.output_schema)
    if sender.idempotency_key:
        request = digests.of(key.user_id, sender.idempotency_key)
    hold_lock(f"completion {request}")
    earlier = _newest.filter(request=request).first()
    if earlier and sender.idempotency_key:
        return _if_same(earlier, conversation, asked)
    if earlier and _is_awaited(earlier, sender):
        return earlier.turn
    failed = earlier.turn if earlier and _is_unsettled(earlier) else None
    if failed and failed.session.agent_id == agent.pk and _is_last(failed):
        turn = actions.retry_turn(failed.session, failed.pk, key_id=key.pk)
    else:
        turn = _new_turn(asked, agent, key, setting, tried_in=failed)
    Exchange.objects.create(turn_id=turn.pk, request=request, conversation=conversation)
    return turn


def note_delivery(turn: Turn, answer_digest: str) -> None:
    Exchange.objects.filter(turn=turn.pk).update(answer=answer_digest, delivered_at=timezone.now())


def _if_same(earlier: Exchange, conversation: str, asked: Asked) -> Turn:
    schema = earlier.turn.messages.earliest("pk").data.get("outputSchema")
    if (earlier.conversation, schema) != (conversation, asked.output_schema):
        raise Refusal(409, "This Idempotency-Key was already used for another request.", "idempotency_key_reused")
    return earlier.turn


def _is_awaited(earlier: Exchange, sender: Sender) -> bool:
    if earlier.delivered_at is None:
        return _is_unsettled(earlier)
    return sender.is_retrying and timezone.now() - earlier.delivered_at < IN_TRANSIT


def _is_unsettled(exchange: Exchange) -> bool:
    """Its client has had no good answer, so it may not know of effects that the turn had."""
    turn, now = exchange.turn, timezone.now()
    is_answered = exchange.delivered_at and turn.status == Turn.Status.SUCCEEDED
    return not is_answered and now - (turn.finished_at or now) < KEPT_FOR


def _is_last(turn: Turn) -> bool:
    """And it stays so until the transaction ends."""
    turn_admission.lock(turn.session)
    return not turn.session.turns.filter(position__gt=turn.position).exists()


def _new_turn(asked: Asked, agent: Agent, key: Key, setting: str, *, tried_in: Turn | None) -> Turn:
    *history, message = asked.messages
    before = _exchanges_before(history, setting)
    session = _continued(before, history, agent, key)
    if session is None:
        session = actions.start_session(Session(user=key.user, agent=agent, tag=TAG))
        if history:
            labels.carry_over(history, histories.take_over(session, history), key)
        # Someone who writes "go on" after an error takes that request up again.
        tried_in = tried_in or next((each.turn for each in before[:1] if _is_unsettled(each)), None)
    prompt = actions.Prompt(message.text, output_schema=asked.output_schema, instruction=asked.instruction)
    turn = actions.accept_turn(session, prompt, key_id=key.pk)
    if tried_in:
        Turn.objects.filter(pk=turn.pk).update(first_try=tried_in.request_id)
    return turn


def _exchanges_before(history: list[Said], setting: str) -> list[Exchange]:
    """Those that ended with the history's last message from the user."""
    ends = [index + 1 for index, said in enumerate(history) if said.role == Message.Role.USER]
    if not ends:
        return []
    return list(_newest.filter(conversation=digests.of_conversation(setting, history[: ends[-1]]))[:MAX_CANDIDATES])


def _continued(before: list[Exchange], history: list[Said], agent: Agent, key: Key) -> Session | None:
    """The session that has this very history, with its calls and its trail. A fork, if that one has gone on."""
    if not before or [said.role for said in history[-2:]] != [Message.Role.USER, Message.Role.ASSISTANT]:
        return None
    answer = digests.of_answer(key.user_id, history[-2], history[-1].text)
    turn = next((each.turn for each in before if each.answer == answer), None)
    if turn is None or turn.session.agent_id != agent.pk:
        return None
    turn.session.user, turn.session.agent = key.user, agent
    if _is_last(turn):
        return turn.session
    return fork_session(turn.session, up_to_message_id=turn.messages.latest("pk").pk)
