"""Which worker runs a task. A task is claimed once: when its lease is lost it fails, and never runs again."""

import logging
import threading
from datetime import timedelta
from typing import Self

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection, connections, transaction
from django.db.models.expressions import Combinable
from django.db.models.functions import Now
from django.utils import timezone

from apps.workspaces.actions import finish
from apps.workspaces.models import Failure, Status, Task

logger = logging.getLogger(__name__)

RENEW_SECONDS = 0.5  # Also how soon a cancellation is noticed.
# A lapsed lease is first only doubted: after an outage of the database, its worker needs a moment to renew it.
SECOND_CHANCE = 0.5
CONNECT_SECONDS = 3
WORKER_DIED = "Its worker died or stopped answering. The task was not run again."


def patience() -> float:
    """How many seconds a worker may stay silent."""
    return settings.INTERLOCK_LEASE_SECONDS * (1 + SECOND_CHANCE)


@transaction.atomic
def claim_next() -> Task | None:
    ready = Task.objects.ready().select_related("workspace").order_by("pk")
    task = ready.select_for_update(of=["self"], no_key=True, skip_locked=True).first()
    if task:
        task.status, task.started_at = Status.RUNNING, timezone.now()
        Task.objects.filter(pk=task.pk).update(
            status=task.status, started_at=task.started_at, lease_until=_in_leases(1)
        )
    return task


@transaction.atomic
def end_lost() -> None:
    lapsed = Task.objects.filter(status=Status.RUNNING, lease_until__lt=Now())
    for task in lapsed.select_for_update(no_key=True, skip_locked=True):
        if not task.lease_doubted:
            Task.objects.filter(pk=task.pk).update(lease_doubted=True, lease_until=_in_leases(SECOND_CHANCE))
        elif task.cancelled_by:
            finish(task, Status.CANCELLED)
        else:
            finish(task, Status.FAILED, failure=Failure.WORKER_LOST, error=WORKER_DIED)


class Lease:
    """Renews in a thread of its own, so that a slow database delays nothing else."""

    def __init__(self, task: Task) -> None:
        self.task = task
        # Set when somebody cancels the task, or when it was given up for lost.
        self.unwanted = threading.Event()
        self._released = threading.Event()
        self._thread = threading.Thread(target=self._keep, name=f"task-lease-{task.pk}", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._released.set()
        self._thread.join()

    def _keep(self) -> None:
        _bypass_pool()
        row = Task.objects.filter(pk=self.task.pk, status=Status.RUNNING)
        while not self._released.wait(RENEW_SECONDS):
            try:
                if not row.filter(cancelled_by="").exists():
                    self.unwanted.set()
                row.filter(lease_until__lt=_in_leases(0.8)).update(lease_until=_in_leases(1), lease_doubted=False)
            except (DatabaseError, InterfaceError) as error:
                logger.warning("Could not renew the lease of task %d: %s", self.task.pk, error)
                connection.close()
        connection.close()


def _bypass_pool() -> None:
    """Give this thread a connection of its own. After an outage the pool backs off for longer than a lease lasts."""
    own = connections["default"].copy()
    own.settings_dict["OPTIONS"] |= {"pool": False, "connect_timeout": CONNECT_SECONDS}
    connections["default"] = own


def _in_leases(count: float) -> Combinable:
    return Now() + timedelta(seconds=count * settings.INTERLOCK_LEASE_SECONDS)
