"""Characters that take no room, pass for a space or reorder their neighbours, so that one text looks like another."""

import regex
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe


def _arabic(joining: str) -> str:
    return "".join(regex.findall(joining, "".join(map(chr, range(0x620, 0x6D4)))))


# The blank Braille cell has no property that gives it away.
_UNSEEN = r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]"
_JOINS_NEXT, _JOINS_LAST = _arabic(r"\p{Joining_Type=D}"), _arabic(r"[\p{Joining_Type=D}\p{Joining_Type=R}]")
# Where one of them is part of ordinary writing: in an emoji, a keycap, a Persian word and a Chinese indent.
_ORDINARY = (
    r"[ \n\t]"
    r"|(?<=\p{Extended_Pictographic})\uFE0F"
    r"|(?<=\p{Extended_Pictographic}[\uFE0F\p{Emoji_Modifier}]?)\u200D\p{Extended_Pictographic}"
    r"|(?<=[0-9#*])\uFE0F\u20E3"
    rf"|(?<=[{_JOINS_NEXT}])\u200C[{_JOINS_LAST}]"
    r"|\u3000{1,2}\p{Script=Han}"
)
# The chat compiles this pattern too, so it keeps to what JavaScript reads alike.
INVISIBLE = regex.compile(rf"(?:(?={_UNSEEN})(?!{_ORDINARY}){_UNSEEN}){{1,32}}")
_OUT_OF_LINE = regex.compile(rf"{INVISIBLE.pattern}|[\n\t]{{1,32}}")


def marked(characters: str) -> str:
    """No text can bring its own mark, so an escape that was typed looks different."""
    return f"<mark>{ascii(characters)[1:-1]}</mark>"


def revealed(name: object) -> SafeString:
    """For what should be one line, where a tab or a line break is marked too."""
    return mark_safe(_OUT_OF_LINE.sub(lambda found: marked(found[0]), escape(name)))


def revealed_lines(text: str) -> SafeString:
    return mark_safe("<br>".join(map(revealed, text.replace("\r\n", "\n").split("\n"))))
