"""PDF, read by PDFium."""

import re
import time
from contextlib import suppress
from functools import partial

import pypdfium2

from apps.knowledge import document_limits
from apps.knowledge.reading import prose
from apps.knowledge.reading.findings import Findings, Unreadable, check_size
from apps.knowledge.reading.pdf_tables import PageCutter

# PDFium puts \x02 for a hyphen at the end of a line.
_BROKEN_WORD = re.compile(r"(?<![\w-])([^\W\d_]+)\x02([^\W\d_]+)(?![\w-])")
_WORD = re.compile(r"[\w\x02]+(?:-[\w\x02]+)*")


def read(content: bytes) -> Findings:
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        raise Unreadable("password" if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD else "damaged") from None
    deadline = time.process_time() + document_limits.PDF_TABLE_SECONDS
    _flatten_form(document)
    texts, scanned, size = {}, [], 0
    for number, page in enumerate(document, 1):
        if text := page.get_textpage().get_text_bounded().strip():
            texts[number] = text
        size += len(text.encode())
        check_size(size)
        if _is_scan(page, text):
            scanned.append(number)
        page.close()
    if scanned and (len(scanned) == len(document) or not size):
        raise Unreadable("scanned")
    is_broken = any("\x02" in text for text in texts.values())
    words = {word for text in texts.values() for word in _WORD.findall(text.lower())} if is_broken else set()
    rejoined = partial(_rejoined, words=words)
    cutter = PageCutter(rejoined)
    found: Findings = {"passages": [], "scanned_pages": scanned}
    for number, text in texts.items():
        parts = []
        if time.process_time() < deadline:
            parts = cutter.parts(page := document[number - 1])
            page.close()
        else:
            found.setdefault("no_tables_from_page", number)
        pieces = [
            piece
            for part in parts or [rejoined(text)]
            for piece in (prose.split(prose.tidy(part)) if isinstance(part, str) else part.passages())
        ]
        found["passages"] += [{"text": passage, "page": number} for passage in prose.gathered(pieces)]
    return found


def _flatten_form(document: pypdfium2.PdfDocument) -> None:
    """What is typed into a form's fields is no part of a page's text until it is drawn there."""
    if document.get_formtype() == pypdfium2.raw.FORMTYPE_NONE:
        return
    document.init_forms()
    for page in document:
        with suppress(pypdfium2.PdfiumError):
            page.flatten()
        page.close()


def _is_scan(page: pypdfium2.PdfPage, text: str) -> bool:
    """A scanner often stamps its name or a page number on the picture, so a few words prove nothing."""
    if len(text.encode()) > 60:
        return False
    width, height = page.get_size()
    bounds = [image.get_bounds() for image in page.get_objects(filter=[pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])]
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return covered > width * height / 2 if text else bool(bounds)


def _rejoined(text: str, words: set[str]) -> str:
    """A word that was broken over two lines loses its hyphen, unless the document's words say that it is a compound."""

    def whole(broken: re.Match[str]) -> str:
        left, right = broken[1].lower(), broken[2]
        compound = (
            not right.islower() or f"{left}-{right}" in words or (left + right not in words and {left, right} <= words)
        )
        return f"{broken[1]}{'-' if compound else ''}{right}"

    return _BROKEN_WORD.sub(whole, text).replace("\x02", "-") if "\x02" in text else text
