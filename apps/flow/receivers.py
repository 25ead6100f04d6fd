from typing import Any

from django.dispatch import receiver

from apps.audit.models import CallRecord
from apps.audit.signals import payloads_dropped
from apps.flow.models import Mark


@receiver(payloads_dropped)
def forget_values(record_ids: list[int], **_: Any) -> None:
    """A digest confirms a guess. Labels stay, because the model may have repeated what it read."""
    calls = CallRecord.objects.filter(pk__in=record_ids).values("call_id")
    Mark.objects.filter(owner__in=calls).exclude(digest="").delete()
