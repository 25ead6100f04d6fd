from celery import shared_task

from apps.automations import firing, outcomes


@shared_task
def sweep() -> None:
    firing.fire_due()
    outcomes.sweep()


@shared_task
def tidy() -> None:
    outcomes.forget_old_runs()
