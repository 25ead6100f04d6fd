import time
from datetime import timedelta

from celery import shared_task
from django.conf import settings
from django.utils import timezone

from apps.audit import actions, chain
from apps.audit.search import indexing
from apps.core.tasks import send_after_commit, worker_stopping

# Less than the time between two runs, so that runs do not queue up behind a long backlog.
SEAL_SECONDS = 4


@shared_task
def seal() -> None:
    """Sealing comes first, and the search index gets what time is left."""
    deadline = time.monotonic() + SEAL_SECONDS
    for steps in (chain.sealing(), iter(indexing.index_batch, False)):
        while time.monotonic() < deadline and not worker_stopping.is_set() and next(steps, None):
            pass


@shared_task
def apply_retention() -> None:
    actions.drop_earlier_copies()
    if settings.INTERLOCK_RETENTION_DAYS > 0:
        actions.drop_payloads(timezone.now() - timedelta(days=settings.INTERLOCK_RETENTION_DAYS))


def queue_retention() -> None:
    send_after_commit(apply_retention)
