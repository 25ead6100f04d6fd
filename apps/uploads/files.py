"""A file as its message remembers it. That is enough to decide how a model gets it, and the same in every fork."""

from dataclasses import dataclass
from typing import Self

from apps.attachments.models import Attachment
from apps.core import jsontext
from apps.uploads import kinds
from apps.uploads.models import Reading


def handle_of(digest: str) -> str:
    """How a model names a file. Names repeat, and an attachment's id changes in a fork."""
    return f"file-{digest[:8]}"


@dataclass(frozen=True, slots=True)
class File:
    digest: str
    name: str
    media_type: str
    size: int
    # These three are its `Reading`'s.
    read_size: int
    sendable_pages: int
    warning: str

    @classmethod
    def of(cls, attachment: Attachment, reading: Reading) -> Self:
        own = attachment.digest, attachment.name, attachment.media_type, attachment.size
        return cls(*own, reading.size, reading.sendable_pages, reading.warning)

    @property
    def is_image(self) -> bool:
        return kinds.is_image(self.media_type)

    @property
    def has_text(self) -> bool:
        return not self.is_image and self.read_size > 0


def label_of(file: File | Attachment) -> str:
    return f"{handle_of(file.digest)} {jsontext.dumps(file.name)}"
