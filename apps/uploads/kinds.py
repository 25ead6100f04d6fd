"""What a file is. Its bytes decide, and its name only among kinds of text. The reader process uses this too."""

import re
from pathlib import PurePosixPath

PDF = "application/pdf"
WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
OPEN_WORKBOOK = "application/vnd.oasis.opendocument.spreadsheet"
OLD_WORKBOOK = "application/vnd.ms-excel"
# Office's old container, which holds other things than workbooks too.
OLD_OFFICE = "application/x-ole-storage"
HEIC = "image/heic"
# Given to a model as it was written. That suits code, JSON, logs and Markdown.
TEXT = "text/plain"
UNKNOWN = "application/octet-stream"

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/bmp": rb"BM....\0\0\0\0",
    "image/tiff": rb"II\*\0|MM\0\*",
    "image/avif": rb"....ftypavi[fs]",
    HEIC: rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)",
    PDF: rb"\s*%PDF-\d",
}
_TEXT_BY_SUFFIX = {
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".html": "text/html",
    ".htm": "text/html",
    ".mht": "multipart/related",
    ".mhtml": "multipart/related",
    # Many programs export a web page or CSV, and call it a workbook.
    ".xls": OLD_WORKBOOK,
}


def media_type_of(content: bytes, name: str) -> str:
    """Whether what is taken for text really is text shows only when it is decoded."""
    suffix = PurePosixPath(name).suffix.lower()
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, content, re.DOTALL):
            return media_type
    if content.startswith(b"PK\x03\x04"):
        return _zipped_type(content)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        return OLD_WORKBOOK if suffix == ".xls" or "Workbook".encode("utf-16-le") in content else OLD_OFFICE
    # PDF readers allow a little rubbish before the header.
    if suffix == ".pdf" and b"%PDF-" in content[:1024]:
        return PDF
    return _TEXT_BY_SUFFIX.get(suffix, TEXT)


def suffix_for(media_type: str) -> str:
    """The name by which the knowledge readers know this kind."""
    suffixes = {kind: suffix for suffix, kind in _TEXT_BY_SUFFIX.items()} | {PDF: ".pdf"}
    return suffixes.get(media_type, "")


def is_image(media_type: str) -> bool:
    return media_type.startswith("image/")


def _zipped_type(content: bytes) -> str:
    """By the names of its parts, which a ZIP file keeps uncompressed. Only the reader process opens it."""
    for media_type, part in ((WORD, b"word/document"), (WORKBOOK, b"xl/workbook")):
        if re.search(rb"PK\x01\x02.{42}" + part, content, re.DOTALL):
            return media_type
    return OPEN_WORKBOOK if OPEN_WORKBOOK.encode() in content[:200] else UNKNOWN
