"""Characters that take no room, pass for a space or reorder their neighbours, so that one text looks like another."""

import json

import regex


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
OUT_OF_LINE = regex.compile(rf"{INVISIBLE.pattern}|[\n\t]{{1,32}}")


def marked(characters: str) -> str:
    """No text can bring its own mark, so an escape that was typed looks different."""
    return f"<mark>{ascii(characters)[1:-1]}</mark>"


def escaped(line: str) -> str:
    """For what a person decides on: all that is invisible, or would leave the line, is written as JSON writes it."""
    return OUT_OF_LINE.sub(lambda found: json.dumps(found[0])[1:-1], line)
