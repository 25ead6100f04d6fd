from celery import shared_task

from apps.gateway import actions, receipts
from apps.waits.actions import expire_waits


@shared_task
def sweep() -> None:
    expire_waits()
    actions.end_overdue_calls()
    receipts.forget_old()
