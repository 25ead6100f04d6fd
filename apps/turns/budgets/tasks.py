from celery import shared_task

from apps.turns.budgets import notices


@shared_task
def send_notices() -> None:
    notices.send_due()
