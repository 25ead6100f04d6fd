"""Turns a file into passages: `python -m apps.knowledge.reader SUFFIX`, from standard input to JSON.

It runs as a process of its own, without Django, so a file that crashes, hangs or swells a parser fails alone.
"""

import email
import email.policy
import io
import re
from zipfile import ZipFile

from apps.core.decoding import NotText, text_of
from apps.knowledge import document_limits, reader_process
from apps.knowledge.reading import markdown, pdf, prose, spreadsheets, web_pages, word
from apps.knowledge.reading.findings import Findings, Unreadable

_PDF = re.compile(rb"\s*%PDF-\d")
_ZIP = b"PK\x03\x04"
# The container of Office's old formats, and of its new ones once they have a password.
_OLE = b"\xd0\xcf\x11\xe0"
_WEB_ARCHIVE = re.compile(rb"(?:[\w-]+:.*\n(?:[ \t].*\n)*){0,20}?MIME-Version:", re.IGNORECASE)
_WEB_PAGE = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|meta|style|table|div)\b", re.IGNORECASE)


def read(content: bytes, suffix: str) -> Findings:
    """The content says what kind of file it is. Only among kinds of text does the name decide."""
    if content.startswith(_ZIP):
        archive = ZipFile(io.BytesIO(content))
        if any(name.startswith("word/") for name in archive.namelist()):
            return word.read(archive)
        return spreadsheets.read_workbook(content, archive)
    if content.startswith(_OLE):
        if "EncryptedPackage".encode("utf-16-le") in content:
            raise Unreadable("office_password")
        if "Workbook".encode("utf-16-le") not in content and suffix != ".xls":
            raise Unreadable("old_word")
        return spreadsheets.read_workbook(content, None)
    if _PDF.match(content) or suffix == ".pdf":
        return pdf.read(content)
    if suffix in (".mht", ".mhtml", ".xls") and _WEB_ARCHIVE.match(content):
        parts = email.message_from_bytes(content, policy=email.policy.default).walk()
        pages = [part.get_payload(decode=True) for part in parts if part.get_content_type() == "text/html"]
        return web_pages.read(web_pages.parse("".join(_text(page) for page in pages if isinstance(page, bytes))))
    return _read_text(_text(content), suffix)


def _text(content: bytes) -> str:
    try:
        return text_of(content)
    except NotText:
        raise Unreadable("damaged") from None


def _read_text(text: str, suffix: str) -> Findings:
    if suffix in (".md", ".markdown"):
        return markdown.read(web_pages.with_tables_converted(text))
    # Many programs export a web page or CSV, and call it a workbook.
    if suffix in (".html", ".htm") or (suffix in (".xls", ".xlsx") and _WEB_PAGE.match(text)):
        return web_pages.read(web_pages.parse(text))
    is_plain = suffix in (".txt", ".text")
    if (
        suffix in (".docx", ".mht", ".mhtml")
        or text.startswith("{\\rtf")
        or (text.startswith("<?xml") and not is_plain)
    ):
        raise Unreadable("damaged")
    if not is_plain or _is_tab_separated(text):
        return spreadsheets.read_delimited(text)
    return {"passages": [{"text": passage} for passage in prose.split(prose.tidy(text))]}


def _is_tab_separated(text: str) -> bool:
    """What Excel saves as “Text” and “Unicode Text”."""
    lines = list(filter(None, text[: 1 << 16].splitlines()))[:-1]
    widths = {line.count("\t") for line in lines}
    return len(lines) > 1 and len(widths) == 1 and widths != {0} and not all(line[0] == "\t" for line in lines)


if __name__ == "__main__":
    reader_process.serve(read, document_limits.READER_SECONDS)
