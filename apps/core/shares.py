"""Shares the room for jobs among users. A running job is never taken away, so room is kept free ahead."""

from collections import Counter
from collections.abc import Hashable

# A user may hold this many times what is still free: one alone gets four fifths, and busy users end up level.
TIMES_THE_FREE_ROOM = 4
# This part of the room is each user's even when it is full, so that nobody waits behind the jobs of others.
SURE_PART = 1 / 64
# Which lets a crowd overfill it, but only this far.
MOST_OVERFILLED = 2


class Shares:
    def __init__(self, room: int) -> None:
        self._room = room
        self._sure = max(1, int(room * SURE_PART))
        self._users: dict[Hashable, int] = {}
        self._held: Counter[int] = Counter()

    def has(self, job: Hashable) -> bool:
        return job in self._users

    def held_by(self, user_id: int) -> int:
        return self._held[user_id]

    def take(self, job: Hashable, user_id: int) -> bool:
        """False if the job has to wait."""
        taken = len(self._users)
        share = max(self._sure, TIMES_THE_FREE_ROOM * (self._room - taken))
        if self.has(job) or self._held[user_id] >= share or taken >= self._room * MOST_OVERFILLED:
            return False
        self._users[job] = user_id
        self._held[user_id] += 1
        return True

    def give_back(self, job: Hashable) -> None:
        self._held[self._users.pop(job)] -= 1
