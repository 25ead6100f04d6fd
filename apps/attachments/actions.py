"""Storing bytes, handing them to a session, and freeing them."""

import hashlib
import re
from collections.abc import Collection, Sequence
from copy import copy
from typing import Any
from uuid import UUID, uuid4

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.attachments.models import MEDIA_TYPE_LENGTH, NAME_LENGTH, TIME_TO_CLAIM, UNCLAIMED, Attachment, Blob
from apps.core.db import sql
from apps.core.jsontext import storable

# Known bytes are written again. That locks them against `free` until their new use commits, and it takes as long as
# new bytes do, so nobody learns what others have stored.
STORE = """
WITH kept AS (
    INSERT INTO attachments_blob (digest, content) VALUES (%(digest)s, %(content)b)
    ON CONFLICT (digest) DO UPDATE SET content = excluded.content RETURNING digest
)
INSERT INTO attachments_attachment (id, digest, owner_id, session_id, call_id, name, media_type, size)
SELECT %(id)s, digest, %(owner_id)s, %(session_id)s, %(call_id)s, %(name)s, %(media_type)s, %(size)s FROM kept
ON CONFLICT (id) DO NOTHING RETURNING id"""
FREED_AT_ONCE = 100

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def image_name(media_type: str) -> str:
    """For a tool's image, which has none."""
    return f"image.{media_type.removeprefix('image/')}"


def store(
    content: bytes,
    *,
    owner_id: int,
    name: str,
    media_type: str,
    session_id: UUID | None = None,
    call_id: UUID | None = None,
) -> Attachment:
    """With no session and no call it is an upload, which expires unless a turn claims it."""
    attachment = Attachment(
        blob_id=digest_of(content),
        owner_id=owner_id,
        session_id=session_id,
        call_id=call_id,
        name=_CONTROLS.sub(" ", storable(name))[:NAME_LENGTH],
        media_type=storable(media_type)[:MEDIA_TYPE_LENGTH],
        size=len(content),
    )
    sql.rows(STORE, parameters(attachment, content))
    return Attachment.objects.get(pk=attachment.pk)


def parameters(attachment: Attachment, content: bytes) -> dict[str, Any]:
    """For `STORE`."""
    columns = ("id", "digest", "owner_id", "session_id", "call_id", "name", "media_type", "size")
    return {column: getattr(attachment, column) for column in columns} | {"content": content}


@transaction.atomic
def claim(ids: Sequence[UUID], *, owner_id: int, session_id: UUID) -> list[Attachment]:
    """The owner's attachments as this session's, in order. One that is in use elsewhere is copied, under a new id."""
    found = {
        attachment.pk: attachment
        for attachment in Attachment.objects.filter(pk__in=ids, owner_id=owner_id).order_by("pk").select_for_update()
    }
    if missing := [each for each in ids if each not in found]:
        raise ValidationError(_("There is no attachment %(id)s, or it has expired.") % {"id": missing[0]})
    claimed = []
    for attachment in (found[each] for each in dict.fromkeys(ids)):
        # A tool's image would go with its call's payloads.
        if attachment.call_id or attachment.session_id not in (None, session_id):
            attachment = copy_for(attachment, session_id)
        attachment.session_id, attachment.call_id = session_id, None
        attachment.save()
        claimed.append(attachment)
    return claimed


def copy_for(attachment: Attachment, session_id: UUID) -> Attachment:
    """Another use of the same bytes, not yet saved. The original must not be released before it is."""
    twin = copy(attachment)
    twin.pk, twin.session_id, twin._state.adding = uuid4(), session_id, True
    return twin


@transaction.atomic
def release(attachments: QuerySet[Attachment]) -> None:
    """Delete them, and the bytes that nothing else uses."""
    # Locked first, so that an upload which a turn is claiming does not expire.
    if uses := dict(attachments.order_by("pk").select_for_update().values_list("pk", "blob")):
        Attachment.objects.filter(pk__in=uses).delete()
        free(set(uses.values()))


@transaction.atomic
def free(digests: Collection[str]) -> None:
    # Asked again after the locks, by a statement that sees the uses which were committed meanwhile.
    locked = list(_unused().filter(pk__in=digests).select_for_update(skip_locked=True).values_list("pk", flat=True))
    _unused().filter(pk__in=locked).only("pk").delete()


def tidy() -> None:
    release(Attachment.objects.filter(UNCLAIMED, created_at__lt=timezone.now() - TIME_TO_CLAIM))
    # What two transactions each left to the other.
    digests = list(_unused().values_list("pk", flat=True))
    for start in range(0, len(digests), FREED_AT_ONCE):
        free(digests[start : start + FREED_AT_ONCE])


def _unused() -> QuerySet[Blob]:
    return Blob.objects.filter(~Exists(Attachment.objects.filter(blob=OuterRef("pk"))))
