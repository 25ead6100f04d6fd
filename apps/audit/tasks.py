import time
from datetime import timedelta
from functools import partial

from celery import shared_task
from django.conf import settings
from django.db.models import Max
from django.utils import timezone

from apps.audit import actions, chain
from apps.audit.models import CallRecord
from apps.audit.search import indexing
from apps.core.tasks import send_after_commit, worker_stopping

# Less than the time between two runs, so that runs do not queue up behind a long backlog.
SEAL_SECONDS = 4


@shared_task
def seal() -> None:
    """Sealing comes first, and the search index gets what time is left."""
    deadline = time.monotonic() + SEAL_SECONDS
    # Under load there is always one more record, and a batch of one costs as much as a hundred records.
    last_id = CallRecord.objects.aggregate(last=Max("pk"))["last"] or 0
    for step in (partial(chain.seal_batch, last_id), indexing.index_batch):
        while time.monotonic() < deadline and not worker_stopping.is_set() and step():
            pass


@shared_task
def apply_retention() -> None:
    actions.drop_earlier_copies()
    if settings.INTERLOCK_RETENTION_DAYS > 0:
        actions.drop_payloads(timezone.now() - timedelta(days=settings.INTERLOCK_RETENTION_DAYS))


def queue_retention() -> None:
    send_after_commit(apply_retention)
