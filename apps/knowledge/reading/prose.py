"""Running text: tidied, and cut to the size of a passage."""

import re
import unicodedata
from collections.abc import Iterable

from semantic_text_splitter import MarkdownSplitter, TextSplitter

from apps.knowledge import document_limits
from apps.knowledge.document_limits import PASSAGE_BYTES
from apps.knowledge.reading.findings import check_size

HEADING_CHARACTERS = 200
# Terminal colours, and characters that show nothing or that PostgreSQL refuses.
_CONTROLS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f\xad\ud800-\udfff\ufeff\ufffe]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")


def tidy(text: str) -> str:
    text = unicodedata.normalize("NFC", _CONTROLS.sub("", text)).replace("\u00a0", " ")
    text = _LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), text)
    return "\n".join(line.rstrip() for line in text.splitlines()).strip()


def one_line(text: str) -> str:
    return " ".join(tidy(text).split())[:HEADING_CHARACTERS]


def split(text: str, splitter: type[TextSplitter | MarkdownSplitter] = TextSplitter) -> list[str]:
    size = len(text.encode())
    check_size(size)
    if size <= PASSAGE_BYTES:
        return [text] if text else []
    # The splitter counts characters, and is a hundred times slower if it must call back to count bytes.
    capacity, overlap = (round(count * len(text) / size) for count in (PASSAGE_BYTES, document_limits.OVERLAP_BYTES))
    return splitter(capacity, overlap=overlap).chunks(text)


def gathered(pieces: Iterable[str]) -> list[str]:
    """Joins the neighbours that fit into one passage."""
    passages: list[str] = []
    for piece in pieces:
        if passages and len((joined := f"{passages[-1]}\n\n{piece}").encode()) <= PASSAGE_BYTES:
            passages[-1] = joined
        else:
            passages.append(piece)
    return passages
