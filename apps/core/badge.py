"""Apart from the admin, which loads every library of template tags as it is imported."""

from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString


def badge(text: Any, tone: str = "neutral") -> SafeString:
    """`tone` is success, warning, danger, info or neutral."""
    return format_html('<span class="badge badge-{}">{}</span>', tone, text)
