from celery import shared_task

from apps.attachments import actions


@shared_task
def tidy() -> None:
    actions.tidy()
