"""Shares a web process's open calls among users. Past their share, a call is turned away at once, not queued."""

from collections import Counter

from django.conf import settings

# A call takes one place, and one more for each of these in its request, which stays in memory while it is open.
BYTES_PER_PLACE = 512 * 1024
# Once only this part of the places is free, a user's share is so many times smaller.
RESERVE = 1 / 4
RESERVE_SHARES = 16

_taken: Counter[int] = Counter()


class TurnedAway(Exception):
    """`status` is 429 for a user who has their share, and 503 for one who has nothing open."""

    def __init__(self, status: int, who: str) -> None:
        super().__init__(f"{who} has too many calls open. This one did not run.")
        self.status = status


class Seat:
    """A user gets in while they have fewer places than are free. So one takes half at most, and the next a quarter."""

    def __init__(self, user_id: int, body_bytes: int) -> None:
        limit = settings.INTERLOCK_MCP_OPEN_CALLS
        free = limit - _taken.total()
        share = free if free > limit * RESERVE else free / RESERVE_SHARES
        if _taken[user_id] >= share:
            raise TurnedAway(429, "This user") if _taken[user_id] else TurnedAway(503, "Interlock")
        self.user_id, self.places = user_id, 1 + body_bytes // BYTES_PER_PLACE
        _taken[user_id] += self.places

    def leave(self) -> None:
        _taken[self.user_id] -= self.places
        if not _taken[self.user_id]:
            del _taken[self.user_id]
