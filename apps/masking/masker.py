"""Masks any JSON value. It is searched as one text, which is far quicker than visiting each value in it."""

import json
import re
from collections.abc import Collection
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
import re2

from apps.core import bulk, jsontext
from apps.masking import bare_markers, markers
from apps.masking.bank_numbers import CARDS, IBANS
from apps.masking.detector import BYTEWISE, Detector
from apps.masking.key_formats import KEYS, NAMED_KEYS
from apps.masking.kinds import Kind
from apps.masking.mail_addresses import ADDRESSES
from apps.masking.private_keys import PRIVATE_KEYS

T = TypeVar("T")

# What can hold another sort of value comes before it.
DETECTORS = {
    Kind.SECRETS: [PRIVATE_KEYS, KEYS, NAMED_KEYS],
    Kind.EMAILS: [ADDRESSES],
    Kind.IBANS: [IBANS],
    Kind.CARDS: [CARDS],
}

_END_OF_KEY = re.compile(rb'[^"]{0,200}+" ?:')


class Masker:
    def __init__(self, detectors: tuple[Detector, ...]) -> None:
        self.detectors = detectors
        # One pass says which detectors have a candidate, and mostly none has.
        self._signs = re2.Set.SearchSet(BYTEWISE)
        for detector in detectors:
            self._signs.Add(detector.pattern)
        self._signs.Compile()

    def may_change(self, value: Any) -> bool:
        return bool(self._signs.Match(jsontext.encode(value)))

    async def masked(self, value: T) -> T:
        """The same object if there is nothing to mask. However much there is, the loop is never held for long."""
        data = original = jsontext.encode(value)
        if len(data) >= bulk.LARGE_BYTES:
            await bulk.pace()
        if not (found := self._signs.Match(data)):
            return value
        pacer = bulk.Pacer()
        for index in sorted(found):
            data = await _replaced(data, self.detectors[index], pacer)
        if data is original:
            return value
        if CARDS in self.detectors and markers.CARD[:-1] in data:
            data = await bare_markers.quoted(data, pacer)
        return cast(T, _decoded(data))


def masker_for(kinds: Collection[str]) -> Masker | None:
    detectors = tuple(detector for kind, each in DETECTORS.items() if kind in kinds for detector in each)
    return _shared(detectors) if detectors else None


_shared = cache(Masker)


async def _replaced(data: bytes, detector: Detector, pacer: bulk.Pacer) -> bytes:
    masked, done = bytearray(), 0
    # Two keys of an object must not become one.
    numbers: dict[bytes, int] = {}
    for spans in detector.findings(data):
        for start, end in spans:
            marker = detector.marker
            if _END_OF_KEY.match(data, end):
                marker = markers.numbered(marker, numbers.setdefault(data[start:end], len(numbers) + 1))
            masked += data[done:start] + marker
            done = max(done, end)
        await pacer.step()
    return bytes(masked + data[done:]) if done else data


def _decoded(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        # Half a surrogate pair.
        return json.loads(data)
