"""What flow has against a call."""

from dataclasses import dataclass
from enum import StrEnum, auto


class Fault(StrEnum):
    # Nobody who may vouch for it has named this target, or this link in another argument.
    TARGET = auto()
    LINK = auto()
    # The call gives none of its tool's targets.
    NO_TARGET = auto()
    # Nobody may vouch for this tool's calls.
    NOBODY = auto()
    # The tool has changed since its labels were confirmed.
    STALE = auto()
    # It has more targets and links than are checked.
    TOO_MANY = auto()


@dataclass(frozen=True, slots=True)
class Objection:
    fault: Fault
    # For a target or a link: the path of its argument, and its text as the call gives it.
    argument: str = ""
    value: str = ""
