"""Finds the edits among a call's arguments, and what they change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

_OLD = re.compile("old|Old|OLD")
_NEW = {"old": "new", "Old": "New", "OLD": "NEW"}
# A unified diff's hunk, or the envelope of `apply_patch`.
_PATCH = re.compile(r"^(?:@@ -\d|@@(?: .*)?\n[-+ ]|\*\*\* Begin Patch)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Stretch:
    is_same: bool
    old: Sequence[str]
    new: Sequence[str]


def edits_in(fields: dict[str, Any]) -> dict[str, str]:
    """Pairs the names of two texts that differ only in "old" and "new", as `oldText` and `newText` do."""
    texts = {name for name, value in fields.items() if isinstance(value, str)}
    pairs = {name: _OLD.sub(lambda word: _NEW[word[0]], name) for name in fields if name in texts}
    # No name is in two pairs.
    by_new = {new: old for old, new in pairs.items() if new != old and new in texts}
    return {old: new for new, old in by_new.items()}


def is_patch(text: str) -> bool:
    return _PATCH.search(text) is not None


def stretches(old: Sequence[str], new: Sequence[str]) -> Iterator[Stretch]:
    """All of both, in order. The work depends on their lengths alone, whereas difflib's can be made cubic."""
    from rapidfuzz.distance import Indel  # It takes 6 MB, and most processes never draw a diff.

    # It would compare texts by their hashes.
    numbers = {item: number for number, item in enumerate({*old, *new})}
    steps = Indel.opcodes([numbers[item] for item in old], [numbers[item] for item in new])
    for is_same, group in groupby(steps, lambda step: step.tag == "equal"):
        run = list(group)
        yield Stretch(is_same, old[run[0].src_start : run[-1].src_end], new[run[0].dest_start : run[-1].dest_end])
