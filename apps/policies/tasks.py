from celery import shared_task

from apps.policies import quota_ledger


@shared_task
def tidy() -> None:
    quota_ledger.forget_old_charges()
