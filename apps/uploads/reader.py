"""Reads an attached file: `python -m apps.uploads.reader MEDIA_TYPE`, from standard input to JSON.

Like the knowledge reader, whose parsers it uses, it is a process of its own without Django. Each kind of file imports
only its own libraries, because its sender is waiting.
"""

from base64 import b64encode
from typing import Any

import msgspec

from apps.knowledge import document_limits, reader_process
from apps.knowledge.reading.findings import Findings, Unreadable
from apps.uploads import kinds, limits, passages


def read(content: bytes, media_type: str) -> dict[str, Any]:
    if kinds.is_image(media_type):
        from apps.uploads import pictures

        return {"picture": b64encode(pictures.for_models(content)).decode()}
    about: dict[str, Any] = {}
    if media_type == kinds.TEXT:
        found: Findings = {"passages": passages.of_plain_text(content)}
    elif media_type == kinds.PDF:
        found, about = _read_pdf(content)
    else:
        from apps.knowledge import reader

        found = reader.read(content, kinds.suffix_for(media_type))
    if not (indexed := passages.indexed(found["passages"], media_type)) and not about.get("is_scan"):
        raise Unreadable("no_text")
    size = len(passages.joined(indexed, media_type).encode())
    return {**found, **about, "passages": msgspec.to_builtins(indexed), "text_bytes": size}


def _read_pdf(content: bytes) -> tuple[Findings, dict[str, Any]]:
    import pypdfium2

    from apps.knowledge.reading import pdf

    try:
        found = pdf.read(content)
    except Unreadable as error:
        if str(error) != "scanned":
            raise
        found = {"passages": []}
    document = pypdfium2.PdfDocument(content)
    # Providers refuse an encrypted PDF, even one that opens without a password.
    is_encrypted = pypdfium2.raw.FPDF_GetSecurityHandlerRevision(document) != -1
    is_sendable = not is_encrypted and len(document) <= limits.REQUEST_PAGES and len(content) <= limits.REQUEST_BYTES
    is_scan = "scanned_pages" not in found
    if is_scan and not is_sendable:
        raise Unreadable("scanned")
    return found, {"sendable_pages": len(document) if is_sendable else 0, "is_scan": is_scan}


if __name__ == "__main__":
    document_limits.OVERLAP_BYTES, document_limits.PDF_TABLE_SECONDS = 0, limits.PDF_TABLE_SECONDS
    reader_process.serve(read, limits.READER_SECONDS)
