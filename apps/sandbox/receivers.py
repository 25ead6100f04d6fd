from typing import Any

from django.dispatch import receiver

from apps.sandbox import actions
from apps.sandbox.guests import Guest
from apps.sandbox.signals import host_refused


@receiver(host_refused)
def keep_refusal(sender: Guest, host: str, port: int, **kwargs: Any) -> None:
    actions.note_refusal(sender, host, port)
