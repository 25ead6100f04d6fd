"""The worker and beat roles."""

import os
import warnings
from typing import Any

from celery.beat import Scheduler
from celery.exceptions import SecurityWarning

from apps.core.observability import heartbeats
from apps.launcher import open_files
from apps.launcher.importing import collector_paused
from config.celery import app


class AnnouncedScheduler(Scheduler):
    """Saves nothing: every periodic job is a sweep that may run early or twice."""

    max_interval = heartbeats.EVERY_SECONDS

    def tick(self, *args: Any, **kwargs: Any) -> Any:
        heartbeats.announce(heartbeats.BEAT)
        return super().tick(*args, **kwargs)


def work(queue: str, threads: int) -> None:
    # Celery's objection to root is about pickled messages, and ours are JSON.
    warnings.filterwarnings("ignore", category=SecurityWarning)

    open_files.allow_many()
    _load()
    app.start(
        [
            "--quiet",
            "worker",
            f"--hostname={queue}-{os.getpid()}@%h",
            f"--queues={queue}",
            "--pool=threads",
            f"--concurrency={threads}",
            "--without-gossip",
            "--without-mingle",
            "--without-heartbeat",
        ]
    )


def beat() -> None:
    _load()
    app.start(["--quiet", "beat", f"--scheduler={__name__}:AnnouncedScheduler"])


def _load() -> None:
    with collector_paused():
        app.loader.import_default_modules()
