"""A worker's claim on a row lasts until the time in one column. A worker that dies stops renewing it, so it lapses.

All times are the database's, the one clock that all workers share. What follows a lapse is each app's own business.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection, connections, transaction
from django.db.models import Model, Q, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Now

logger = logging.getLogger(__name__)

M = TypeVar("M", bound=Model)

# A lease with more than this share left is not worth a write.
FRESH = 0.8
CONNECT_SECONDS = 3
# An SQL expression. A process that freezes in the rest of its transaction loses its locks after one period.
FREE_LOCKS_IF_FROZEN = (
    f"set_config('idle_in_transaction_session_timeout', '{settings.INTERLOCK_LEASE_SECONDS * 1000:.0f}', true)"
)


@dataclass(frozen=True, slots=True)
class Leases:
    """Those of one table. Each lasts `periods` times INTERLOCK_LEASE_SECONDS."""

    column: str
    periods: int = 1

    @property
    def length(self) -> timedelta:
        return timedelta(seconds=self.periods * settings.INTERLOCK_LEASE_SECONDS)

    @property
    def renewal_seconds(self) -> float:
        """Two renewals in a row may fail."""
        return self.length.total_seconds() / 4

    @property
    def lapsed(self) -> Q:
        return Q((f"{self.column}__lte", Now()))

    def end_after(self, share: float = 1) -> Combinable:
        return Now() + share * self.length

    @transaction.atomic
    def claim_first(self, waiting: QuerySet[M], **changes: Any) -> M | None:
        """Any number of workers may race here, and each gets another row."""
        if row := unlocked(waiting).first():
            waiting.model._default_manager.filter(pk=row.pk).update(**{self.column: self.end_after()}, **changes)
            row.refresh_from_db(fields=[self.column, *changes])
        return row

    @transaction.atomic
    def renew(self, held: QuerySet[Any], **changes: Any) -> None:
        """A row that is being written to waits for the next round, rather than holding up the others."""
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {FREE_LOCKS_IF_FROZEN}")
        ageing = unlocked(held.filter(**{f"{self.column}__lt": self.end_after(FRESH)}))
        held.model._default_manager.filter(pk__in=ageing.values("pk")).update(
            **{self.column: self.end_after()}, **changes
        )


def unlocked(rows: QuerySet[M]) -> QuerySet[M]:
    """Locks those of the rows that nobody else has locked."""
    return rows.select_for_update(of=["self"], no_key=True, skip_locked=True)


@contextmanager
def kept_alive(renew: Callable[[], None], *, every: float) -> Iterator[None]:
    """For work that blocks: a thread calls `renew` meanwhile."""
    done = threading.Event()

    def keep() -> None:
        _bypass_pool()
        while not done.wait(every):
            try:
                renew()
            except (DatabaseError, InterfaceError) as error:
                logger.warning("Could not renew a lease: %s", error)
                connection.close()
        connection.close()

    thread = threading.Thread(target=keep, name="lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _bypass_pool() -> None:
    """Give this thread a connection of its own. After an outage the pool backs off for longer than a lease lasts."""
    own = connections["default"].copy()
    own.settings_dict["OPTIONS"] |= {"pool": False, "connect_timeout": CONNECT_SECONDS}
    connections["default"] = own
