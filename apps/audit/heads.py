"""What a verification ends in, whether of the database or of an export."""

from dataclasses import dataclass


class Broken(Exception):
    """The message names the first record, entry or line that fails."""


@dataclass(frozen=True)
class Head:
    sequence: int = 0
    hash: str = ""

    def __str__(self) -> str:
        return f"{self.sequence}:{self.hash}"
