"""The words with which operators sort tools, and which conditions read as `tool.labels`. No server sets them."""

import re
import unicodedata
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

MAX_LABELS = 20
MAX_LENGTH = 50
WORD = re.compile(rf"[\w-]{{1,{MAX_LENGTH}}}")


def normalised(given: Any) -> list[str]:
    """Lower case, sorted and each once, so that two labels that look alike are one."""
    if not isinstance(given, list) or not all(isinstance(label, str) for label in given):
        raise ValidationError(_("Labels are a list of words."))
    labels = sorted({unicodedata.normalize("NFKC", label).strip().lower() for label in given})
    if len(labels) > MAX_LABELS:
        raise ValidationError(_("A tool can have at most %d labels.") % MAX_LABELS)
    for label in labels:
        if not WORD.fullmatch(label):
            message = _("“%(label)s” is no label. A label is one word of up to %(limit)d letters, digits, - and _.")
            raise ValidationError(message % {"label": label[: 2 * MAX_LENGTH], "limit": MAX_LENGTH})
    return labels
