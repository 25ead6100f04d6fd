from typing import Any

from django.dispatch import receiver

from apps.core.signals import starting
from apps.core.tasks import send_after_commit
from apps.sandbox import actions, tasks
from apps.sandbox.guests import Guest
from apps.sandbox.signals import host_refused


@receiver(host_refused)
def keep_refusal(sender: Guest, host: str, port: int, **kwargs: Any) -> None:
    actions.note_refusal(sender, host, port)


@receiver(starting)
def prepare_means(**kwargs: Any) -> None:
    send_after_commit(tasks.prepare)
