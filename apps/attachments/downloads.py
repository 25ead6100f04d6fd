"""An attachment's bytes as a response that no browser shows as a page."""

from base64 import b64encode

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from apps.core.file_signatures import media_type_of

# Enough for every signature.
HEAD_BYTES = 18


def raster_type(content: bytes) -> str:
    """The type of an image that browsers show, told by its bytes and never by what its sender said. Or empty."""
    found = media_type_of(b64encode(content[:HEAD_BYTES]).decode())
    return found if found.startswith("image/") else ""


def response(name: str, content: bytes) -> HttpResponse:
    headers = {
        "Content-Disposition": content_disposition_header(True, name),
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cross-Origin-Resource-Policy": "same-origin",
    }
    return HttpResponse(content, content_type=raster_type(content) or "application/octet-stream", headers=headers)
