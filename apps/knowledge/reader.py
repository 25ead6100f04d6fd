"""Turns a file into passages: `python -m apps.knowledge.reader SUFFIX`, from standard input to JSON.

It runs as a process of its own, without Django, so a file that crashes, hangs or swells a parser fails alone.
"""

import io
import json
import re
import resource
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import mammoth
import pypdfium2
import webencodings
from bs4 import BeautifulSoup
from bs4.dammit import EncodingDetector
from markdown_it import MarkdownIt
from markdownify import MarkdownConverter
from semantic_text_splitter import MarkdownSplitter, TextSplitter

from apps.knowledge import document_limits

Json = dict[str, Any]

# Terminal colours, and characters that show nothing or that PostgreSQL refuses.
_CONTROLS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff\ufeff\ufffe]")
_FRONT_MATTER = re.compile(r"\A---\n(.*?\n)---\n", re.DOTALL)
# How Google Docs and notebooks put pictures into Markdown.
_EMBEDDED_FILE = re.compile(r"data:[\w/+.-]{1,100};base64,[A-Za-z0-9+/=]+")
_HEADING_CHARACTERS = 200
# What Word wraps a document in once it has a password, and what an old .doc is.
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"


class Unreadable(Exception):
    """Its argument names the cause. The worker, which has the translations, makes it a sentence."""


def read(content: bytes, suffix: str) -> Json:
    if suffix == ".pdf":
        return _pdf(content)
    if suffix == ".docx":
        return _docx(content)
    is_html = suffix in (".html", ".htm")
    declared = EncodingDetector.find_declared_encoding(content, is_html=True) if is_html else None
    if not declared or declared.startswith("utf"):  # In real UTF-16, the declaration could not have been read.
        declared = "utf-8"
    try:
        # As in a browser, a byte order mark wins and Latin-1 means Windows-1252. Nothing is guessed.
        text, _encoding = webencodings.decode(content, declared, errors="strict")
    except (UnicodeError, LookupError):
        raise Unreadable("encoding") from None
    if is_html:
        return _html(text)
    if suffix in (".md", ".markdown"):
        return _markdown(text)
    return {"passages": [{"text": chunk} for chunk in _split(_tidy(text), TextSplitter)]}


def _pdf(content: bytes) -> Json:
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        raise Unreadable("password" if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD else "damaged") from None
    passages, scanned, size = [], [], 0
    for number, page in enumerate(document, 1):
        # PDFium marks a hyphen at the end of a line. It may be part of an identifier, so it stays.
        text = _tidy(page.get_textpage().get_text_bounded().replace("\x02", "-"))
        size += len(text.encode())
        _check_size(size)
        if _is_scan(page, text):
            scanned.append(number)
        passages += [{"text": chunk, "page": number} for chunk in _split(text, TextSplitter)]
        page.close()
    if scanned and (len(scanned) == len(document) or not passages):
        raise Unreadable("scanned")
    return {"passages": passages, "scanned_pages": scanned}


def _is_scan(page: pypdfium2.PdfPage, text: str) -> bool:
    """A scanner often stamps its name or a page number on the picture, so a few words prove nothing."""
    if len(text.encode()) > 60:
        return False
    width, height = page.get_size()
    bounds = [image.get_bounds() for image in page.get_objects(filter=[pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])]
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return covered > width * height / 2 if text else bool(bounds)


def _docx(content: bytes) -> Json:
    if content.startswith(_OLE_SIGNATURE):
        raise Unreadable("old_word")
    converted = mammoth.convert_to_html(
        io.BytesIO(content), convert_image=lambda image: [], style_map="p.Title => h1:fresh"
    )
    return _html(converted.value)


def _html(markup: str) -> Json:
    # HTML may leave out the end tags of paragraphs, items and cells, which Python's own parser would then nest.
    page = BeautifulSoup(markup, "lxml")
    title = page.title.get_text() if page.title else ""
    for hidden in page(["title", "script", "style", "template", "noscript", "svg", "nav"]):
        hidden.decompose()
    converter = MarkdownConverter(
        heading_style="atx",
        # Marks of emphasis would split an identifier or a Chinese word that is only partly bold.
        strip=["a", "img", "b", "strong", "i", "em"],
        sup_symbol="^",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    found = _markdown(converter.convert_soup(page))
    return found | {"title": _one_line(title) or found["title"]}


def _markdown(text: str) -> Json:
    # Left in place, the closing dashes would make the last line of front matter a heading.
    text = _FRONT_MATTER.sub(r"\1\n", _tidy(_EMBEDDED_FILE.sub("", text)))
    _check_size(len(text.encode()))
    sections = list(_sections(text))
    passages = [
        {"text": chunk, "heading": " > ".join(trail)}
        for trail, body in sections
        for chunk in _split(body, MarkdownSplitter)
    ]
    return {"passages": passages, "title": next((trail[0] for trail, _ in sections if trail), "")}


def _sections(text: str) -> Iterator[tuple[list[str], str]]:
    """Each run of text with the headings above it. A heading that heads nothing is its own text."""
    lines = text.split("\n")
    tokens = MarkdownIt().disable("inline").parse(text)
    headings: list[tuple[int, str, int, int]] = [
        (int(token.tag[1]), _one_line(tokens[index + 1].content), token.map[0], token.map[1])
        for index, token in enumerate(tokens)
        # A long "heading" is a paragraph with a rule under it.
        if token.type == "heading_open" and token.map and len(tokens[index + 1].content) <= _HEADING_CHARACTERS
    ]
    trail: list[tuple[int, str]] = []
    start = 0
    for level, title, first_line, next_line in [*headings, (0, "", len(lines), 0)]:
        body = "\n".join(lines[start:first_line]).strip()
        if not body and trail and level <= trail[-1][0]:
            body = trail[-1][1]
        yield [name for _, name in trail if name], body
        trail = [*(entry for entry in trail if entry[0] < level), (level, title)]
        start = next_line


def _split(text: str, splitter: type[TextSplitter | MarkdownSplitter]) -> list[str]:
    size = len(text.encode())
    _check_size(size)
    if size <= document_limits.PASSAGE_BYTES:
        return [text] if text else []
    # The splitter counts characters, and is a hundred times slower if it must call back to count bytes.
    characters_per_byte = len(text) / size
    capacity, overlap = (
        round(count * characters_per_byte) for count in (document_limits.PASSAGE_BYTES, document_limits.OVERLAP_BYTES)
    )
    return splitter(capacity, overlap=overlap).chunks(text)


def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFC", _CONTROLS.sub("", text)).replace("\u00a0", " ")
    return "\n".join(line.rstrip() for line in text.splitlines()).strip()


def _one_line(text: str) -> str:
    return " ".join(_tidy(text).split())[:_HEADING_CHARACTERS]


def _check_size(size: int) -> None:
    if size > document_limits.MAX_TEXT_BYTES:
        raise Unreadable("too_much_text")


def main() -> None:
    # The processor limit also ends a reader whose worker was killed. macOS refuses a limit on memory.
    resource.setrlimit(resource.RLIMIT_CPU, (document_limits.READER_SECONDS, document_limits.READER_SECONDS))
    with suppress(ValueError):
        resource.setrlimit(
            resource.RLIMIT_DATA, (document_limits.READER_MEMORY_BYTES, document_limits.READER_MEMORY_BYTES)
        )
    try:
        found = read(sys.stdin.buffer.read(), sys.argv[1].lower())
    except Unreadable as error:
        found = {"error": str(error)}
    except (MemoryError, RecursionError):
        found = {"error": "too_complex"}
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
