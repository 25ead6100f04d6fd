"""What a conversation has seen, as conditions read it."""

from typing import NamedTuple


class Trail(NamedTuple):
    # Of the tools whose results it has seen, sorted.
    labels: tuple[str, ...] = ()
    untrusted: bool = True
