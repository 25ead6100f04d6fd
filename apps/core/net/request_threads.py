"""The threads in which views run. A view may wait for hours, so there is no limit on their number."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

IDLE_SECONDS = 30

Job = tuple[Future[Any], Callable[[], Any]]


class RequestThreads(Executor):
    """Unlike the standard pool, it reuses the thread that ran last, so that the threads of a burst end again."""

    def __init__(self) -> None:
        self._idle: list[SimpleQueue[Job]] = []

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=self._work, args=[inbox], name="request", daemon=True).start()
        future: Future[Any] = Future()
        inbox.put((future, partial(function, *args, **kwargs)))
        return future

    def _work(self, inbox: SimpleQueue[Job]) -> None:
        while True:
            try:
                _run(*inbox.get(timeout=IDLE_SECONDS))
                self._idle.append(inbox)
            except Empty:
                try:
                    return self._idle.remove(inbox)
                except ValueError:  # It has just been chosen for a job.
                    continue


def _run(future: Future[Any], job: Callable[[], Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)
