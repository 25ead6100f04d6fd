from celery import shared_task

from apps.approvals.actions import expire_approvals
from apps.gateway import actions, receipts


@shared_task
def sweep() -> None:
    expire_approvals()
    actions.end_overdue_calls()
    receipts.forget_old()
