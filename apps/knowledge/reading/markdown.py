"""Markdown, which web pages and Word files also become: sections by heading, and the tables in them."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from apps.knowledge.document_limits import PASSAGE_BYTES
from apps.knowledge.reading import prose
from apps.knowledge.reading.findings import Findings, check_size
from apps.knowledge.reading.tables import Table

_FRONT_MATTER = re.compile(r"\A---\n(.*?\n)---\n", re.DOTALL)
# How Google Docs and notebooks put pictures into Markdown.
_EMBEDDED_FILE = re.compile(r"data:[\w/+.-]{1,100};base64,[A-Za-z0-9+/=]+")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


class _Section(NamedTuple):
    headings: list[str]
    lines: range


def read(text: str) -> Findings:
    # Left in place, the closing dashes would make the last line of front matter a heading.
    text = _FRONT_MATTER.sub(r"\1\n", prose.tidy(_EMBEDDED_FILE.sub("", text)))
    check_size(len(text.encode()))
    lines = text.split("\n")
    tokens = MarkdownIt().disable("inline").enable("table").parse(text)
    tables = {span.start: (span, table) for span, table in _tables(tokens, lines)}
    sections = list(_sections(tokens, lines))
    return {
        "passages": [
            {"text": passage, "heading": " > ".join(section.headings)}
            for section in sections
            for passage in _passages(section, lines, tables)
        ],
        "title": next((section.headings[0] for section in sections if section.headings), ""),
    }


def _sections(tokens: list[Token], lines: list[str]) -> Iterator[_Section]:
    """Each run of text with the headings above it, and each heading that heads nothing."""
    headings: list[tuple[int, str, int, int]] = [
        (int(token.tag[1]), prose.one_line(tokens[index + 1].content), token.map[0], token.map[1])
        for index, token in enumerate(tokens)
        # A long "heading" is a paragraph with a rule under it.
        if token.type == "heading_open" and token.map and len(tokens[index + 1].content) <= prose.HEADING_CHARACTERS
    ]
    trail: list[tuple[int, str]] = []
    start = 0
    for level, title, first_line, next_line in [*headings, (0, "", len(lines), 0)]:
        if any(lines[start:first_line]) or (trail and trail[-1][1] and level <= trail[-1][0]):
            yield _Section([name for _, name in trail if name], range(start, first_line))
        trail = [*(entry for entry in trail if entry[0] < level), (level, title)]
        start = next_line


def _passages(section: _Section, lines: list[str], tables: dict[int, tuple[range, Table]]) -> list[str]:
    def between(start: int, stop: int) -> list[str]:
        return prose.split("\n".join(lines[start:stop]).strip(), is_markdown=True)

    if len("\n".join(lines[section.lines.start : section.lines.stop]).encode()) <= PASSAGE_BYTES:
        return between(section.lines.start, section.lines.stop) or section.headings[-1:]
    pieces, start = [], section.lines.start
    for span, table in (tables[line] for line in section.lines if line in tables):
        pieces += between(start, span.start) + table.passages()
        start = span.stop
    return prose.gathered(pieces + between(start, section.lines.stop))


def _tables(tokens: list[Token], lines: list[str]) -> Iterator[tuple[range, Table]]:
    """With their lines. A short paragraph just above a table is its caption."""
    for index, token in enumerate(tokens):
        if token.type != "table_open" or not token.map:
            continue
        start, stop = token.map
        head = takewhile(lambda each: each.type != "thead_close", map(tokens.__getitem__, range(index, len(tokens))))
        header = [each.content for each in head if each.type == "inline"]
        # From the lines, since the parser drops the cells that a row has too many.
        rows = [_cells(line, len(header)) for line in lines[start + 2 : stop]]
        caption = ""
        if index and tokens[index - 1].type == "paragraph_close":
            above = tokens[index - 2]
            if above.map and len(above.content) <= prose.HEADING_CHARACTERS:
                caption, start = above.content, above.map[0]
        yield range(start, stop), Table(header, rows, caption)


def _cells(line: str, width: int) -> list[str]:
    inside = re.sub(r"^[\s>]*\||(?<!\\)\|$", "", line)
    cells = [cell.strip().replace(r"\|", "|") for cell in _CELL_BORDER.split(inside, maxsplit=width - 1)]
    return cells + [""] * (width - len(cells))
