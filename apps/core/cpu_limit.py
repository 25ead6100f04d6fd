"""A bound on the processor time of one thread's work, so that a busy machine changes no answer."""

import time


class TooSlow(Exception):
    """The work used up its time."""


class CpuLimit:
    __slots__ = ("_ends", "_safe_until")

    def __init__(self, seconds: float) -> None:
        self._safe_until = time.monotonic() + seconds
        self._ends = time.thread_time() + seconds

    def seconds_left(self) -> float:
        left = self._ends - time.thread_time()
        if left <= 0:
            raise TooSlow
        return left

    def check(self) -> None:
        # Reading a thread's clock takes a system call. The wall's does not, and never runs slower.
        if (now := time.monotonic()) >= self._safe_until:
            self._safe_until = now + self.seconds_left()
