"""Which worker indexes which document. A claim lapses unless it is renewed, so a dead worker's is taken over."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from apps.knowledge.models import Document


def waiting() -> QuerySet[Document]:
    lapsed = Q(status=Document.Status.INDEXING, lease_until__lt=Now())
    return Document.objects.filter(Q(status=Document.Status.QUEUED) | lapsed)


@transaction.atomic
def claim() -> Document | None:
    """The smallest waiting document, so that one long book holds up nothing that came after it."""
    document = waiting().select_for_update(skip_locked=True, no_key=True).order_by("size", "pk").first()
    if document:
        Document.objects.filter(pk=document.pk).update(
            status=Document.Status.INDEXING,
            progress=0,
            lease=uuid.uuid4(),
            lease_until=_expiry(),
            attempts=F("attempts") + 1,
        )
        document.refresh_from_db()
    return document


def held(document: Document) -> QuerySet[Document]:
    """The document's row while this claim stands; nothing once it was replaced, deleted or taken over."""
    return Document.objects.filter(pk=document.pk, lease=document.lease)


@contextmanager
def renewing(document: Document) -> Iterator[None]:
    """Reading a file or downloading a model can outlast a lease, so a thread renews it."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(settings.INTERLOCK_LEASE_SECONDS / 2):
            with suppress(DatabaseError):
                held(document).update(lease_until=_expiry())
            connection.close()

    threading.Thread(target=renew, name="document-lease", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _expiry() -> Any:
    return Now() + timedelta(seconds=2 * settings.INTERLOCK_LEASE_SECONDS)
