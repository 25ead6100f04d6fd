from celery import shared_task

from apps.gateway import actions, receipts


@shared_task
def sweep() -> None:
    actions.expire_approvals()
    actions.end_overdue_calls()
    receipts.forget_old()
