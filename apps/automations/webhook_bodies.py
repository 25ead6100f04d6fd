"""What a webhook's caller sends. The model gets it as an attached file, which vouches for nothing."""

import hashlib
import json
import re
from dataclasses import dataclass
from urllib.parse import parse_qs

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from apps.uploads import actions as uploads
from apps.uploads import kinds

MAX_BYTES = 1 << 20
FORM = "application/x-www-form-urlencoded"
# curl calls any body a form, so the name of the type is not enough.
FORM_FIELDS = re.compile(rb"[\w.%+\[\]-]+=[!-~]*")


@dataclass(frozen=True, slots=True)
class Body:
    content: bytes = b""
    media_type: str = ""

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def as_files(self, owner_id: int) -> tuple[uploads.NewFile, ...]:
        """Always as text, so that an outside sender reaches no parser of documents. A long one may take a second."""
        if not self.content.strip():
            return ()
        content, name = self.content, "webhook-body.json" if "json" in self.media_type else "webhook-body.txt"
        if self.media_type.startswith(FORM) and FORM_FIELDS.fullmatch(content):
            content, name = _form_as_json(content.decode()), "webhook-form.json"
        try:
            return (uploads.read(content, name, user_id=owner_id, media_type=kinds.TEXT),)
        except ValidationError as error:
            raise ValidationError([_("The body must be JSON, a form or other text."), *error.messages]) from None


def _form_as_json(form: str) -> bytes:
    fields = {name: each if len(each) > 1 else each[0] for name, each in parse_qs(form, keep_blank_values=True).items()}
    return json.dumps(fields, ensure_ascii=False).encode()
