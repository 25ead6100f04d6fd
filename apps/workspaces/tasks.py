from celery import shared_task

from apps.core.net.redis import sync_client
from apps.core.tasks import worker_stopping
from apps.workspaces import actions, task_claims, task_run
from apps.workspaces.models import Task

MAX_WAKE_UPS = 20


@shared_task
def run_next() -> None:
    if not worker_stopping.is_set() and (task := task_claims.claim_next()):
        task_run.run(task)


@shared_task
def sweep() -> None:
    """Ends tasks whose worker is gone, and replaces wake-ups that were lost."""
    task_claims.end_lost()
    # Normally none are left: a deactivation cancels them itself, unless it was written straight to the database.
    actions.cancel_for_lost_access(Task.objects.exclude(submitter__is_active=True))
    actions.fail_blocked()
    ready = Task.objects.ready()[:MAX_WAKE_UPS].count()
    # Messages that still wait in Redis mean busy workers, for which more would only pile up.
    if ready and not sync_client().exists(actions.QUEUE):
        for _ in range(ready):
            actions.wake_worker()
