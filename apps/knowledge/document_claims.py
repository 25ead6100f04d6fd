"""Which worker indexes which document. When its lease lapses, another worker starts it again."""

import uuid
from contextlib import AbstractContextManager

from django.db.models import F, Q, QuerySet

from apps.core.db.leases import Leases, kept_alive
from apps.knowledge.models import Document

LEASES = Leases("lease_until", periods=2)


def waiting() -> QuerySet[Document]:
    return Document.objects.filter(Q(status=Document.Status.QUEUED) | Q(LEASES.lapsed, status=Document.Status.INDEXING))


def claim() -> Document | None:
    """The smallest waiting document, so that one long book holds up nothing that came after it."""
    return LEASES.claim_first(
        waiting().order_by("size", "pk"),
        status=Document.Status.INDEXING,
        progress=0,
        lease=uuid.uuid4(),
        attempts=F("attempts") + 1,
    )


def held(document: Document) -> QuerySet[Document]:
    """The document's row while this claim stands; nothing once it was replaced, deleted or taken over."""
    return Document.objects.filter(pk=document.pk, lease=document.lease)


def renewing(document: Document) -> AbstractContextManager[None]:
    """Reading a file or downloading a model can outlast a lease."""
    return kept_alive(lambda: LEASES.renew(held(document)), every=LEASES.renewal_seconds)
