"""A session's attachments go with it."""

from typing import Any

from django.db.models.signals import post_delete
from django.dispatch import receiver

from apps.attachments import actions as attachments
from apps.attachments.models import Attachment
from apps.turns.models import Session


@receiver(post_delete, sender=Session)
def release_files(instance: Session, **kwargs: Any) -> None:
    attachments.release(Attachment.objects.filter(session_id=instance.pk))
