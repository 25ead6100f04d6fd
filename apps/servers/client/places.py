"""Bounds the large messages that this process reads at once. The others wait, unread, at their servers."""

import asyncio
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

PLACES = {"process": 12, "server": 4, "user": 4, "user at server": 2}

# One of the limits above, and whose it is.
Share = tuple[str, Hashable]

_taken: Counter[Share] = Counter()
_waiting: dict["Place", asyncio.Future[None]] = {}


class Source(NamedTuple):
    """Where a message comes from, and for whom. A stream that everyone shares has no user."""

    server_id: int
    user_id: int | None


class Place:
    """For one message at a time."""

    def __init__(self, source: Source) -> None:
        own: Share = ("user at server", source)
        self._user: Share = own if source.user_id is None else ("user", source.user_id)
        self._shares: set[Share] = {("process", None), ("server", source.server_id), own, self._user}
        self.is_taken = False

    async def take(self) -> None:
        """Call `leave` afterwards, even if this is cancelled."""
        turn = _waiting[self] = asyncio.get_running_loop().create_future()
        _hand_out()
        try:
            await turn
        finally:
            _waiting.pop(self, None)

    def leave(self) -> None:
        global _taken
        if self.is_taken:
            self.is_taken = False
            _taken -= Counter(self._shares)
            _hand_out()

    def _is_free(self) -> bool:
        return all(_taken[share] < PLACES[share[0]] for share in self._shares)


def _hand_out() -> None:
    while ready := [place for place, turn in _waiting.items() if not turn.done() and place._is_free()]:
        place = min(ready, key=lambda place: _taken[place._user])
        place.is_taken = True
        _taken.update(place._shares)
        _waiting.pop(place).set_result(None)
