"""All of a call's arguments as HTML, for an approval's card and the chat's tool card."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import regex
from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.approvals.edits import Stretch, edits_in, is_patch, stretches
from apps.core import jsontext
from apps.core.invisibles import INVISIBLE, marked
from apps.flow.explanations import Explanation

# Past either, a value gets a scroll bar and a note of its length, so that nothing hides below its edge.
LONG_CHARACTERS = 800
LONG_LINES = 20
# Past either, the arguments are shown as JSON, which costs the server and the browser little.
MAX_VALUES = 2_000
MAX_MARKS = 20_000
# For all the diffs of one call.
MAX_DIFF_LINES = 4_000
MAX_DIFF_CHARACTERS = 200_000
# Words are stressed in a pair of lines up to this long, with up to this many changes.
MAX_COMPARED_CHARACTERS = 2_000
MAX_STRESSED = 4
# Deeper values are shown as JSON, or they would leave no width.
MAX_NESTING = 6
# Of a large drawing, a browser lays out only the values, lines and parts of a text that are in view.
LARGE_CHARACTERS = 10_000
PART_CHARACTERS = 4_000

# Tabs that indent and spaces that end a line are shaded. Any other tab could pass for a space.
_NOTABLE = regex.compile(rf"(?m)(?P<indent>^\t++)|(?P<trailing> (?<!  ) *+(?=\r?$))|\t{{1,32}}|{INVISIBLE.pattern}")
_WORD = regex.compile(r"<(?:mark|span)[^<]*</\w+>|&#?\w+;|(?:[a-zA-Z0-9_]+| +|.)(?:[\p{M}\p{Emoji_Modifier}]|\u200D.)*")
_TAGS = {"-": "del", "+": "ins"}

# The names that lead to a value, whatever lists lie between.
Path = tuple[str, ...]


class TooIntricate(Exception):
    pass


def argument_view(arguments: Any, objections: Sequence[Explanation] = ()) -> SafeString:
    """Marks the values that flow objects to."""
    if arguments == {}:
        return mark_safe(note(_("No arguments")))
    try:
        html = _Drawing(objections).whole(arguments)
    except TooIntricate:
        # In ASCII, where JSON's own escapes leave nothing unseen.
        text = json.dumps(arguments)
        html = _framed(_in_parts(text, escape), "", text)
        html += note(_("These arguments have too many parts to lay out, so they are shown as JSON."))
    classes = "arguments is-large" if len(html) > LARGE_CHARACTERS else "arguments"
    return mark_safe(f'<div class="{classes}">{html}</div>')


class _Drawing:
    """Counts what it has drawn. Every text from the call goes through `_shown`, which escapes it."""

    def __init__(self, objections: Sequence[Explanation]) -> None:
        self.objections = [each for each in objections if each.argument]
        self.values = self.marks = self.diff_lines = self.diff_characters = 0
        self.has_escapes = False

    def whole(self, arguments: Any) -> str:
        html = self._value(arguments, 0, ())
        if self.has_escapes:
            html += note(_("A code in a box stands for a character that is hard to see or that reorders text."))
        return html

    def _value(self, value: Any, depth: int, path: Path) -> str:
        if isinstance(value, str):
            is_coloured = is_patch(value) and self._has_room_for(value)
            return self._patch(value, path) if is_coloured else self._text(value, "is-text", path)
        if not value or not isinstance(value, dict | list) or depth > MAX_NESTING:
            return self._text(jsontext.dumps(value), "is-literal", path)
        self.values += len(value)
        if self.values > MAX_VALUES:
            raise TooIntricate
        if isinstance(value, dict):
            return f"<dl>{''.join(self._rows(value, depth + 1, path))}</dl>"
        return f"<ol>{''.join(f'<li>{self._value(item, depth + 1, path)}</li>' for item in value)}</ol>"

    def _rows(self, fields: dict[str, Any], depth: int, path: Path) -> Iterator[str]:
        edits = {old: new for old, new in edits_in(fields).items() if self._has_room_for(fields[old], fields[new])}
        replacements = set(edits.values())
        for name, value in fields.items():
            if new := edits.get(name):
                names = f"<del>{self._name(name)}</del> <ins>{self._name(new)}</ins>"
                diff = self._diff(value, fields[new], (*path, new))
                yield f'<div class="is-wide"><dt>{names}</dt><dd>{diff}</dd></div>'
            elif name not in replacements:
                is_wide = "\n" in value if isinstance(value, str) else value and isinstance(value, dict | list)
                start = '<div class="is-wide">' if is_wide else "<div>"
                yield f"{start}<dt>{self._name(name)}</dt><dd>{self._value(value, depth, (*path, name))}</dd></div>"

    def _name(self, name: str) -> str:
        if len(name) > LONG_CHARACTERS:
            raise TooIntricate
        return self._shown(name).replace("\n", marked("\n"))

    def _text(self, text: str, kind: str, path: Path) -> str:
        return _framed(self._shown(text), self._classes(kind, text, path), text)

    def _classes(self, kind: str, text: str, path: Path) -> str:
        here = (each for each in self.objections if each.argument == ".".join(path))
        is_objected = any(each.is_about(text) for each in here)
        return f"{kind} is-objected" if is_objected else kind

    def _has_room_for(self, *texts: str) -> bool:
        """Takes the room for a diff, if that much is left. Without it the texts are shown like any other."""
        lines = self.diff_lines + sum(text.count("\n") + 1 for text in texts)
        characters = self.diff_characters + sum(map(len, texts))
        if lines > MAX_DIFF_LINES or characters > MAX_DIFF_CHARACTERS:
            return False
        self.diff_lines, self.diff_characters = lines, characters
        return True

    def _patch(self, text: str, path: Path) -> str:
        lines = (_element(_TAGS.get(line[:1], "div"), self._shown(line)) for line in text.split("\n"))
        return _framed("".join(lines), self._classes("is-patch", text, path), text)

    def _diff(self, old: str, new: str, path: Path) -> str:
        sides = ([self._shown(line) for line in text.split("\n")] if text else [] for text in (old, new))
        lines = [line for stretch in stretches(*sides) for line in _lines_of(stretch)]
        return _framed("".join(lines), self._classes("is-diff", new, path), old + new, len(lines))

    def _shown(self, text: str) -> str:
        return _in_parts(text, lambda part: _NOTABLE.sub(self._mark, escape(part)))

    def _mark(self, found: regex.Match[str]) -> str:
        self.marks += 1
        if self.marks > MAX_MARKS:
            raise TooIntricate
        if found.lastgroup:
            return f'<span class="{found.lastgroup}">{found[0]}</span>'
        self.has_escapes = True
        return marked(found[0])


def _lines_of(stretch: Stretch) -> list[str]:
    old, new = stretch.old, stretch.new
    if stretch.is_same:
        return [_element("div", line) for line in old]
    if len(old) == len(new):
        old, new = zip(*map(_with_changes_stressed, old, new), strict=True)
    return [*(_element("del", line) for line in old), *(_element("ins", line) for line in new)]


def _with_changes_stressed(old: str, new: str) -> tuple[str, str]:
    """Takes and gives HTML, in which a mark or an entity counts as one word."""
    if len(old) + len(new) > MAX_COMPARED_CHARACTERS:
        return old, new
    parts = list(stretches(_WORD.findall(old), _WORD.findall(new)))
    if len(parts) == 1 or sum(not part.is_same for part in parts) > MAX_STRESSED:
        return old, new
    return "".join(_stressed(p.old, p.is_same) for p in parts), "".join(_stressed(p.new, p.is_same) for p in parts)


def _stressed(words: Sequence[str], is_same: bool) -> str:
    return "".join(words) if is_same or not words else _element("strong", "".join(words))


def _element(tag: str, html: str) -> str:
    return f"<{tag}>{html}</{tag}>"


def _in_parts(text: str, show: Callable[[str], str]) -> str:
    """Cuts at line breaks where it can. The first and last part stay beside their quotation marks."""
    parts, start = [], 0
    while start < len(text):
        end = start + PART_CHARACTERS
        if end < len(text):
            end = text.rfind("\n", start, end) + 1 or end
        parts.append(show(text[start:end]))
        start = end
    middle = [f'<div class="part">{part}</div>' for part in parts[1:-1]]
    return "".join([parts[0], *middle, parts[-1]] if middle else parts)


def _framed(html: str, kind: str, text: str, lines: int = 0) -> str:
    lines = lines or text.count("\n") + 1
    if len(text) <= LONG_CHARACTERS and lines <= LONG_LINES:
        return f'<div class="value {kind}">{html}</div>'
    size = ngettext(
        "%(characters)s characters in %(lines)s line. Scroll to read them all.",
        "%(characters)s characters in %(lines)s lines. Scroll to read them all.",
        lines,
    ) % {"characters": intcomma(len(text)), "lines": intcomma(lines)}
    return f'<div class="value {kind} is-long" tabindex="0">{html}</div>{note(size)}'


def note(sentence: str) -> str:
    return f'<p class="muted">{escape(sentence)}</p>'
