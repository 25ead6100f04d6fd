"""Masks any JSON value. It is searched as one text, which is far quicker than visiting each value in it."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import msgspec

from apps.core import bulk, jsontext
from apps.masking import bare_markers, markers
from apps.masking.bank_numbers import CARDS, IBANS
from apps.masking.detector import Detector, Span
from apps.masking.key_formats import KEYS
from apps.masking.kinds import Kind
from apps.masking.mail_addresses import ADDRESSES
from apps.masking.private_keys import PRIVATE_KEYS

T = TypeVar("T")

# What can hold another sort of value comes before it.
DETECTORS = {
    Kind.SECRETS: [PRIVATE_KEYS, KEYS],
    Kind.EMAILS: [ADDRESSES],
    Kind.IBANS: [IBANS],
    Kind.CARDS: [CARDS],
}

_END_OF_KEY = re.compile(rb'[^"]{0,200}+" ?:')


@dataclass(frozen=True, slots=True)
class Masker:
    detectors: tuple[Detector, ...]

    @classmethod
    def of(cls, kinds: Collection[str]) -> Self | None:
        detectors = tuple(detector for kind, each in DETECTORS.items() if kind in kinds for detector in each)
        return cls(detectors) if detectors else None

    def may_change(self, value: Any) -> bool:
        data = jsontext.encode(value)
        return any(detector.candidate(data) for detector in self.detectors)

    async def masked(self, value: T) -> T:
        """The same object if there is nothing to mask. However much there is, the loop is never held for long."""
        data = original = jsontext.encode(value)
        if is_large := len(data) >= bulk.LARGE_BYTES:
            await bulk.pace()
        pacer = bulk.Pacer()
        for detector in self.detectors:
            if candidate := detector.candidate(data):
                data = await _replaced(data, detector, candidate, pacer)
            if is_large:
                await pacer.step()
        if data is original:
            return value
        if CARDS in self.detectors and markers.CARD[:-1] in data:
            data = await bare_markers.quoted(data, pacer)
        return _decoded(data)  # type: ignore[no-any-return]


async def _replaced(data: bytes, detector: Detector, candidate: Span | None, pacer: bulk.Pacer) -> bytes:
    masked, done = bytearray(), 0
    # Two keys of an object must not become one.
    numbers: dict[bytes, int] = {}
    while candidate:
        for start, end in detector.confirm(data, *candidate):
            marker = detector.marker
            if _END_OF_KEY.match(data, end):
                marker = markers.numbered(marker, numbers.setdefault(data[start:end], len(numbers) + 1))
            masked += data[done:start] + marker
            done = max(done, end)
        # After a false start, a number that is written in groups may begin at the second group.
        space = data.find(b" ", *candidate)
        await pacer.step()
        candidate = detector.candidate(data, max(done, space if space > 0 else candidate[1]))
    return bytes(masked + data[done:]) if done else data


def _decoded(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        # Half a surrogate pair.
        return json.loads(data)
