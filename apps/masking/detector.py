"""How one sort of value is found.

Detectors read a result as JSON, in which a text may be JSON again. So a character can stand behind any number of
backslashes, and no span may hold a quotation mark or half of an escape.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import re2

Span = tuple[int, int]

# These end in a letter or digit, and yet a word begins after them: JSON's, a URL's, and a terminal's colours.
ESCAPE = r"\\+[bfnrt]|\\+u[0-9a-fA-F]{4}|%[023][0-9A-F]|\[[\d;]+m"
# Some encoders escape / and +.
BASE64 = r"(?:[A-Za-z0-9+/]|\\+/|\\+u002[bBfF])"

_bytewise = re2.Options()
_bytewise.encoding = re2.Options.Encoding.LATIN1


@dataclass(frozen=True, eq=False)
class Detector:
    marker: bytes
    # For RE2, which takes the same short time for every byte. So leave as little as possible to `confirm`.
    pattern: str
    # The start of a match that only shows that a value begins. RE2 cannot look behind, and its groups are slow.
    lead: str
    # What to mask, given a candidate.
    confirm: Callable[[bytes, int, int], list[Span]]
    # Every match holds this, which is quicker still to look for.
    needle: bytes = b""

    def candidate(self, data: bytes, position: int = 0) -> Span | None:
        if (position or self.needle in data) and (match := self._pattern.search(data, position)):
            start, end = match.span()
            lead = self._lead.match(data, start)
            assert lead
            return lead.end(), end
        return None

    @cached_property
    def _pattern(self) -> Any:
        return re2.compile(self.pattern.encode(), _bytewise)

    @cached_property
    def _lead(self) -> re.Pattern[bytes]:
        return re.compile(self.lead.encode())
