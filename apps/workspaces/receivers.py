from typing import Any

from django.dispatch import receiver

from apps.accounts.models import User
from apps.accounts.signals import access_ended
from apps.audit.signals import payloads_dropped
from apps.workspaces import actions
from apps.workspaces.models import Task


@receiver(access_ended)
def cancel_tasks(user: User, **kwargs: Any) -> None:
    actions.cancel_for_lost_access(Task.objects.filter(submitter=user))


@receiver(payloads_dropped)
def drop_params(record_ids: list[int], **kwargs: Any) -> None:
    actions.drop_params(record_ids)
