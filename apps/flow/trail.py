"""What a conversation has said and seen."""

from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID


class Trail(NamedTuple):
    """As conditions read it."""

    # Of the tools whose results it has seen, sorted.
    labels: tuple[str, ...] = ()
    untrusted: bool = True


class Attached(NamedTuple):
    name: str
    digest: str
    media_type: str


@dataclass(frozen=True, slots=True)
class Conversation:
    """What a model had before it when it made a call. An outside client's is unseen."""

    # The person's own messages.
    words: tuple[str, ...] = ()
    # The calls whose results it had, by id.
    seen: tuple[UUID, ...] = ()
    # The person made the call themselves.
    is_typed: bool = False
    # For a call that is only asked about, in place of what `seen` would give.
    assumed: Trail | None = None
    # Newest first. They only explain an objection: it is through `seen` that they spoil the trail.
    files: tuple[Attached, ...] = ()
