"""Running text: tidied, and cut to the size of a passage."""

import re
import unicodedata
from collections.abc import Iterable

from apps.knowledge import document_limits
from apps.knowledge.document_limits import PASSAGE_BYTES
from apps.knowledge.reading.findings import check_size

HEADING_CHARACTERS = 200
# The splitter's time grows with the square of a sentence's length, and JSON or a list of words is often one sentence.
SPLIT_AT_ONCE = 32_000
# Terminal colours, and characters that show nothing or that PostgreSQL refuses.
_CONTROLS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f\xad\ud800-\udfff\ufeff\ufffe]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")


def tidy(text: str) -> str:
    text = unicodedata.normalize("NFC", _CONTROLS.sub("", text)).replace("\u00a0", " ")
    text = _LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), text)
    return "\n".join(line.rstrip() for line in text.splitlines()).strip()


def one_line(text: str) -> str:
    return " ".join(tidy(text).split())[:HEADING_CHARACTERS]


def split(text: str, *, is_markdown: bool = False, exactly: bool = False) -> list[str]:
    """With `exactly`, the pieces keep their white space and do not overlap, so they add up to the text."""
    size = len(text.encode())
    check_size(size)
    if size <= PASSAGE_BYTES:
        return [text] if text else []
    # Imported late, since most processes never read a long file.
    from semantic_text_splitter import MarkdownSplitter, TextSplitter

    # The splitter counts characters, and is a hundred times slower if it must call back to count bytes.
    capacity, overlap = (round(count * len(text) / size) for count in (PASSAGE_BYTES, document_limits.OVERLAP_BYTES))
    kind = MarkdownSplitter if is_markdown else TextSplitter
    splitter = kind(capacity, overlap=0 if exactly else overlap, trim=not exactly)
    pieces: list[str] = []
    start = 0
    for stop in range(SPLIT_AT_ONCE, len(text), SPLIT_AT_ONCE):
        found = splitter.chunk_indices(text[start:stop])
        # The last piece may end in the middle of a word, so it is split again, unless much white space follows it.
        start = start + found.pop()[0] if found and start + found[-1][0] >= stop - 2 * capacity else stop
        pieces += (piece for _, piece in found)
    return pieces + splitter.chunks(text[start:])


def gathered(pieces: Iterable[str]) -> list[str]:
    """Joins the neighbours that fit into one passage."""
    passages: list[str] = []
    for piece in pieces:
        if passages and len((joined := f"{passages[-1]}\n\n{piece}").encode()) <= PASSAGE_BYTES:
            passages[-1] = joined
        else:
            passages.append(piece)
    return passages
