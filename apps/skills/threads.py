"""The threads of blocking skills, shared among users."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from apps.core.shares import MOST_OVERFILLED, Shares


class SharedThreads:
    def __init__(self, room: int) -> None:
        self._executor = ThreadPoolExecutor(room * MOST_OVERFILLED, thread_name_prefix="skill")
        self._shares = Shares(room)
        self._waiting: dict[int, dict[Future[Any], Callable[[], Any]]] = {}
        self._lock = threading.Lock()

    def submit(self, user_id: int, work: Callable[[], Any]) -> Future[Any]:
        """Work that has begun counts as its user's until it returns, even if nobody waits for it any more."""
        job: Future[Any] = Future()
        job.add_done_callback(partial(self._forget, user_id))
        with self._lock:
            self._waiting.setdefault(user_id, {})[job] = work
            self._start_what_fits()
        return job

    def _start_what_fits(self) -> None:
        while users := [user_id for user_id, jobs in self._waiting.items() if jobs]:
            # If whoever holds the fewest has no room, nobody has.
            user_id = min(users, key=self._shares.held_by)
            job = next(iter(self._waiting[user_id]))
            if not self._shares.take(job, user_id):
                return
            self._executor.submit(self._run, job, self._waiting[user_id].pop(job))

    def _run(self, job: Future[Any], work: Callable[[], Any]) -> None:
        try:
            if job.set_running_or_notify_cancel():
                job.set_result(work())
        except BaseException as error:
            job.set_exception(error)
        finally:
            with self._lock:
                self._shares.give_back(job)
                self._start_what_fits()

    def _forget(self, user_id: int, job: Future[Any]) -> None:
        with self._lock:
            jobs = self._waiting.get(user_id, {})
            jobs.pop(job, None)
            if not jobs:
                self._waiting.pop(user_id, None)
