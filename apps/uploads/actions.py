"""Taking a file in: it is read at once, so that its sender hears of any trouble while they can still mend it."""

import unicodedata
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

import msgspec
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from apps.attachments import actions as attachments
from apps.attachments.models import Attachment
from apps.core import invisibles, loop
from apps.core.counters import HourlyCap
from apps.core.errors import Overloaded
from apps.core.wordings import shown
from apps.knowledge import extraction
from apps.knowledge.reading import findings
from apps.skills.threads import SharedThreads
from apps.uploads import kinds, limits, passages
from apps.uploads.files import File
from apps.uploads.models import Reading

UPLOADS = HourlyCap("upload", limits.BYTES_PER_HOUR)

_readers = SharedThreads(limits.READERS_AT_ONCE)


@dataclass(frozen=True, slots=True)
class NewFile:
    """Read, and not yet stored."""

    name: str
    content: bytes
    reading: Reading


def check_size(size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise ValidationError(_("A file may have %(limit)s MB.") % {"limit": limits.MAX_FILE_BYTES >> 20})
    if not size:
        raise ValidationError(_("The file is empty."))


def read(content: bytes, name: str, *, user_id: int, media_type: str = "") -> NewFile:
    """Raises ValidationError with the cause, or Overloaded. It may take seconds, so call it outside a transaction."""
    check_size(len(content))
    # A name must not pass for another, and macOS decomposes its accents.
    name = invisibles.OUT_OF_LINE.sub(" ", unicodedata.normalize("NFC", name)).strip() or "file"
    media_type = media_type or kinds.media_type_of(content, name)
    is_quick = media_type == kinds.TEXT and len(content) <= limits.QUICK_TEXT_BYTES
    if media_type in (kinds.UNKNOWN, kinds.HEIC):
        raise ValidationError(_cause("heic" if media_type == kinds.HEIC else "unsupported"))
    _spend(user_id, len(content) if is_quick else max(len(content), limits.LEAST_COUNTED_BYTES))
    found = _read_here(content) if is_quick else _read_apart(content, media_type, user_id)
    if "error" in found:
        raise ValidationError(_cause(found["error"]))
    kept = b64decode(found["picture"]) if "picture" in found else passages.encode(found["passages"])
    reading = Reading(blob_id=attachments.digest_of(content), media_type=media_type, content=kept)
    reading.size, reading.sendable_pages = found.get("text_bytes", len(kept)), found.get("sendable_pages", 0)
    reading.warning = extraction.warning_of(found)
    return NewFile(name, content, reading)


@transaction.atomic
def store(file: NewFile, *, owner_id: int) -> Attachment:
    attachment = attachments.store(file.content, owner_id=owner_id, name=file.name, media_type=file.reading.media_type)
    # An earlier reading stays, because sessions may have been shown it.
    Reading.objects.bulk_create([file.reading], ignore_conflicts=True)
    return attachment


def attach(files: Sequence[UUID | NewFile], *, owner_id: int, session_id: UUID) -> dict[Attachment, File]:
    """Makes them the session's, in the transaction that stores their message."""
    if len(files) > limits.MAX_FILES_IN_MESSAGE:
        raise ValidationError(_("A message may have %(limit)d files.") % {"limit": limits.MAX_FILES_IN_MESSAGE})
    ids = [file if isinstance(file, UUID) else store(file, owner_id=owner_id).pk for file in files]
    claimed = attachments.claim(ids, owner_id=owner_id, session_id=session_id)
    if Attachment.objects.filter(session_id=session_id, call_id=None).count() > limits.MAX_FILES_IN_SESSION:
        sentence = _("A session may have %(limit)d files. Start a new session.")
        raise ValidationError(sentence % {"limit": limits.MAX_FILES_IN_SESSION})
    stored = Reading.objects.filter(blob__in=[each.digest for each in claimed]).defer("content")
    readings = {(reading.blob_id, reading.media_type): reading for reading in stored}
    if any((each.digest, each.media_type) not in readings for each in claimed):
        raise ValidationError(_("A tool's image cannot be attached by its id. Download it, and upload it."))
    return {each: File.of(each, readings[each.digest, each.media_type]) for each in claimed}


def digests_of(files: Sequence[UUID | NewFile], owner_id: int) -> set[str | None]:
    """None stands for an id that is not theirs."""
    ids = [file for file in files if isinstance(file, UUID)]
    known = dict(Attachment.objects.filter(pk__in=ids, owner_id=owner_id).values_list("pk", "blob"))
    return {known.get(file) if isinstance(file, UUID) else file.reading.blob_id for file in files}


def _spend(user_id: int, size: int) -> None:
    if (wait := loop.run(UPLOADS.spend(user_id, size))) is not None:
        sentence = _("You may upload %(limit)d MiB of files an hour. Try again in %(wait)d s.")
        raise Overloaded(sentence % {"limit": UPLOADS.per_hour >> 20, "wait": wait}, retry_after=wait)


def _read_here(content: bytes) -> dict[str, Any]:
    try:
        indexed = passages.indexed(passages.of_plain_text(content), kinds.TEXT)
    except findings.Unreadable as error:
        return {"error": str(error)}
    return {"passages": msgspec.to_builtins(indexed), "text_bytes": len(passages.joined(indexed, kinds.TEXT).encode())}


def _read_apart(content: bytes, media_type: str, user_id: int) -> dict[str, Any]:
    work = partial(extraction.run_reader, "apps.uploads.reader", media_type, content, limits.READER_SECONDS)
    return _readers.submit(user_id, work).result()


def _cause(cause: str) -> str:
    own = {
        "unsupported": _("This kind of file cannot be read. Attach an image, PDF, Word file, spreadsheet or text."),
        "heic": _("Models cannot see HEIC photos. Export the photo as a JPEG, and attach that."),
        "too_many_pixels": _("An image may have %(limit)d million pixels.") % {"limit": limits.MAX_PIXELS // 10**6},
        "several_pictures": _("This TIFF file has several pages. Save it as a PDF, and attach that."),
    }
    return own.get(cause) or shown(extraction.sentence_for(cause))
