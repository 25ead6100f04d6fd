"""Makes a history that only the client has into a session's finished turns."""

from typing import Any
from uuid import uuid4

from django.utils import timezone

from apps.core import jsontext
from apps.core.db import sql
from apps.openai_api.messages import Said
from apps.providers.vocabulary import Text, dump_parts
from apps.turns import journal_sql, size_caps
from apps.turns.actions import Prompt
from apps.turns.models import Event, Message, Session, Turn

Role = Message.Role

MESSAGE_IDS = f"SELECT {journal_sql.NEXT_MESSAGE_ID} FROM generate_series(1, %s::int) ORDER BY 1"
_BLOCKS: dict[str, dict[str, str]] = {
    Role.USER: {"kind": "user"},
    Role.ASSISTANT: {"kind": "text"},
    Role.NOTE: {"kind": "notice", "level": "info"},
}


def take_over(session: Session, history: list[Said]) -> list[Message]:
    """Into a new session."""
    size_caps.spend(size_caps.MESSAGES, session.user_id, len(jsontext.encode([said.text for said in history])))
    now = timezone.now()
    ended = {"status": Turn.Status.SUCCEEDED, "created_at": now, "started_at": now, "finished_at": now}
    turns: list[tuple[Turn, list[Message]]] = []
    for said in history:
        if said.role == Role.USER or not turns:
            turns.append((Turn(session_id=session.pk, **ended), []))
        turns[-1][1].append(_message(said, turns[-1][0]))
    messages = [message for _, own in turns for message in own]
    for message, (pk,) in zip(messages, sql.rows(MESSAGE_IDS, [len(messages)]), strict=True):
        message.pk, message.created_at = pk, now

    events: list[Event] = []
    for turn, own in turns:
        turn.position = len(events) + 1
        bodies = enumerate(_events(turn, own), turn.position)
        events += [Event(session_id=session.pk, turn_id=turn.pk, seq=seq, body=body) for seq, body in bodies]
    journal_sql.insert(Turn, (turn for turn, _ in turns))
    journal_sql.insert(Message, messages)
    journal_sql.insert(Event, events)
    session.last_seq = len(events)
    session.title = Prompt(next((said.text for said in history if said.role == Role.USER), "")).as_title()
    session.save(update_fields=["last_seq", "title"])
    return messages


def _message(said: Said, turn: Turn) -> Message:
    return Message(
        session_id=turn.session_id,
        turn_id=turn.pk,
        role=said.role,
        content=dump_parts([Text(said.text)]),
        text=jsontext.storable(said.text),
        data={} if said.role == Role.USER else {Message.UNTRUSTED: True},
    )


def _events(turn: Turn, messages: list[Message]) -> list[dict[str, Any]]:
    events: list[dict[str, Any]] = []
    for message in messages:
        block = {"id": str(uuid4()), **_BLOCKS[message.role]}
        events.append({"type": "block.start", "block": block})
        events.append({"type": "block.end", "block": block | {"text": message.text, "messageId": message.pk}})
    answer = messages[-1].text if messages[-1].role == Role.ASSISTANT else ""
    ending = {"success": True, "status": turn.status, "answer": answer, "error": None, "usage": turn.usage()}
    return [*events, {"type": "result", **ending}]
