"""Every change to a turn is gathered here, with the events that announce it, and stored in one statement."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from celery import current_app
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core import jsontext, loop
from apps.core.db import prepared
from apps.core.tasks import send_after_commit
from apps.gateway import database
from apps.gateway.context import FenceLost
from apps.providers.vocabulary import Part, Text, dump_parts
from apps.turns import broadcast, journal_sql, live_text
from apps.turns.locks import lock_session
from apps.turns.models import Event, Message, Turn

Block = dict[str, Any]

STREAMED_KINDS = ("text", "thinking")

_locked_turn = prepared.Query(
    lambda: Turn.objects.select_for_update(no_key=True).defer("briefing").filter(pk=prepared.Param("id"))
)


class Journal:
    def __init__(self, turn: Turn, spare_message_id: int | None = None) -> None:
        self.turn = turn
        self.messages: list[Message] = []
        self.spending: dict[str, Any] = {}
        # Events name their message, so its id is drawn before it is stored. Each save brings the next one.
        self.spare_message_id = spare_message_id
        self._changes: dict[str, Any] = {}
        self._events: list[dict[str, Any]] = []
        self._ended_texts: list[str] = []

    def change(self, **fields: Any) -> None:
        self._changes |= fields
        for name, value in fields.items():
            setattr(self.turn, name, value)

    def emit(self, kind: str, **body: Any) -> None:
        self._events.append({"type": kind, **body})

    def set_status(self, status: str, **detail: Any) -> None:
        self.change(status=status)
        self.emit("turn.status", status=status, **detail)

    def wake(self) -> None:
        self.change(due_at=timedelta())
        # By name: the task's module imports the whole turn loop, which only workers need.
        offer_turn = current_app.signature("apps.turns.tasks.offer_turn")
        send_after_commit(offer_turn, str(self.turn.session_id), str(self.turn.pk), self.turn.session.user_id)

    def extend_lease(self) -> None:
        self.change(due_at=timedelta(seconds=settings.INTERLOCK_LEASE_SECONDS))

    def store(self, role: str, parts: Sequence[Part], **fields: Any) -> Message:
        said = "\n\n".join(part.text for part in parts if isinstance(part, Text))
        message_id, self.spare_message_id = self.spare_message_id, None
        message = Message(
            id=message_id or prepared.rows(f"SELECT {journal_sql.NEXT_MESSAGE_ID}")[0][0],
            created_at=timezone.now(),
            session_id=self.turn.session_id,
            turn_id=self.turn.pk,
            role=role,
            content=dump_parts(parts),
            text=jsontext.storable(said),
            **fields,
        )
        self.messages.append(message)
        if self.turn.lost_workers:
            self.change(lost_workers=0)
        return message

    def show(self, block: Block) -> None:
        """Start a block, or update it if it is open and differs."""
        known = self.turn.open_blocks.get(block["id"])
        if block != known:
            self.emit("block.update" if known else "block.start", block=block)
            self.change(open_blocks=self.turn.open_blocks | {block["id"]: block})

    def end(self, block: Block) -> None:
        remaining = dict(self.turn.open_blocks)
        if remaining.pop(block["id"], None) is None:
            self.emit("block.start", block={name: block[name] for name in ("id", "kind", "name") if name in block})
        else:
            self.change(open_blocks=remaining)
            if block["kind"] in STREAMED_KINDS:
                self._ended_texts.append(block["id"])
        self.emit("block.end", block=block, **({"discarded": True} if block.get("discarded") else {}))

    def notice(self, text: str, level: str = "info", **extra: Any) -> None:
        self.end({"id": str(uuid4()), "kind": "notice", "text": text, "level": level, **extra})

    def discard_draft(self) -> None:
        """End the blocks of a reply that was never stored."""
        for block in list(self.turn.open_blocks.values()):
            if block["kind"] in STREAMED_KINDS or block.get("status") == "preparing":
                self.end({"text": "", **block, "discarded": True})

    def save(self) -> None:
        """Under the session's lock."""
        if self._changes or self._events or self.messages:
            ((before, self.spare_message_id),) = prepared.rows(*self._statement())
            self.turn._state.adding = False
            transaction.on_commit(lambda: loop.call_soon(self._announce, before))

    async def save_if_unchanged(self, held: Turn) -> None:
        """In no transaction but its own. Raises FenceLost unless the stored turn is still `held`."""
        row = await database.fetch(*self._statement(held))
        if row is None:
            raise FenceLost
        self.spare_message_id = row["message_id"]
        self._announce(row["before"])

    def _statement(self, held: Turn | None = None) -> tuple[str, dict[str, Any]]:
        return journal_sql.statement(self.turn, self._changes, self.messages, self._events, self.spending, held=held)

    def _announce(self, seq_before: int) -> None:
        turn = self.turn
        if events := [
            Event(session_id=turn.session_id, turn_id=turn.pk, seq=seq, body=body).public()
            for seq, body in enumerate(self._events, seq_before + 1)
        ]:
            broadcast.sessions().publish(
                turn.session_id, {"events": events}, if_too_large={"stored": events[-1]["seq"]}
            )
        for block_id in self._ended_texts:
            live_text.forget(block_id)


@contextmanager
def journal_of(turn: Turn) -> Iterator[Journal]:
    """For a turn that was read, or made, under its session's lock."""
    journal = Journal(turn)
    yield journal
    journal.save()


@contextmanager
def writing(session_id: UUID, turn_id: UUID) -> Iterator[Journal]:
    """A transaction on one turn. Raises ObjectDoesNotExist if its session was deleted."""
    with transaction.atomic():
        lock_session(session_id)
        if not (found := _locked_turn(id=turn_id)):
            raise Turn.DoesNotExist
        with journal_of(found[0]) as journal:
            yield journal
