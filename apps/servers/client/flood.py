"""Tells a stdio server that floods from one that is only talkative."""

import time

from apps.servers.client.failures import Excessive

MAX_BYTES = 256 << 20
DRAINED_BYTES_PER_SECOND = 1 << 20
# What these count as besides their length, since many short ones take longer to read than one long one.
LINE_BYTES = 64
PARSED_BYTES = 4 << 10
# A busy server may log each call.
FORGIVEN_BYTES_PER_REQUEST = 64 << 10


class Gauge:
    """How much a server has written that nobody asked for. Raises `Excessive` once that is too much."""

    def __init__(self) -> None:
        self._level, self._at = 0.0, time.monotonic()

    def note_request(self) -> None:
        self._add(-FORGIVEN_BYTES_PER_REQUEST)

    def note_output(self, data: bytes) -> None:
        self._add(len(data) + data.count(b"\n") * LINE_BYTES)

    def note_message(self, line: bytes, *, was_awaited: bool) -> None:
        """For a line of that output which had to be parsed."""
        self._add(-len(line) - LINE_BYTES if was_awaited else PARSED_BYTES)

    def _add(self, size: int) -> None:
        before, self._at = self._at, time.monotonic()
        self._level = max(self._level + size - (self._at - before) * DRAINED_BYTES_PER_SECOND, 0)
        if size > 0 and self._level > MAX_BYTES:
            raise Excessive("flood")
