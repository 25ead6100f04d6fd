"""Finds what a mail program, a chat or a browser would take for a link."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import re2
import regex

# Without a scheme, `www.` or a path, only these endings tell a host from a file's name or a line of code.
ENDINGS = (
    "com|org|net|edu|gov|info|biz|io|co|ai|dev|app|xyz|top|site|online|shop|club|live|cloud|example|test|invalid"
    "|au|br|ca|ch|cn|de|eu|fr|hk|jp|kr|ly|me|nl|nz|ru|se|sg|tk|tv|tw|ua|uk|us|za"
)
# Of a host: ASCII, and all the letters before Thai. Later scripts have no spaces to say where a host begins.
_LETTERS = r"a-z0-9_\x{c0}-\x{dff}\x{1e00}-\x{1fff}-"
_LABELS = rf"(?:[{_LETTERS}]+\.)+"
_STARTS = (
    rf"([a-z0-9+]*://|(?:https?:|mailto:|www\.)[^\s.]|//{_LABELS}\w|{_LABELS}[a-z]{{2,}}(?::\d+)?[/?][^\s.,;:!)\"'])"
    # Neither side of a mail address, and no call of a function.
    rf"|(?:^|[^@.{_LETTERS}]|(?:^|[^{_LETTERS}])\.)({_LABELS}(?:{ENDINGS})(?:$|[^a-z0-9@(.-]|\.(?:$|\W)))"
)
_FULL_STOP = "\u3002"
CHINESE_MARKS = f"{_FULL_STOP}\u3001\uff0c\uff1b\uff1a\uff01\uff1f\uff08\uff09\u201c\u201d\u300b\u300d\u3011"
_PUNCTUATION = f".,;:!?)]}}'*_\u2019{CHINESE_MARKS}"
# No space parts a link from the rest of a Chinese sentence.
_WITH_PROSE = regex.compile(rf"([^{CHINESE_MARKS}]++)[\p{{Han}}A-Za-z0-9{CHINESE_MARKS}]++")


def links_in(text: str) -> Iterator[str]:
    if "." not in text and ":" not in text:
        return
    (start, end), encoded, at = _patterns(), text.encode(errors="replace"), 0
    while found := start.search(encoded, at):
        begins = max(found.start(1), found.start(2))
        at = end.search(encoded, begins).start()
        yield _without_prose(encoded[begins:at].decode().rstrip(_PUNCTUATION))


def _without_prose(text: str) -> str:
    # In a host, browsers read the Chinese full stop as a dot.
    if (found := _WITH_PROSE.fullmatch(text)) and ("/" in found[1].split("//", 1)[-1] or _FULL_STOP not in text):
        return str(found[1]).rstrip(_PUNCTUATION)
    return text.removesuffix("'s").removesuffix("\u2019s")


@cache
def _patterns() -> tuple[Any, Any]:
    """RE2 takes time in proportion to the text, whatever it holds."""
    return re2.compile(f"(?i){_STARTS}".encode()), re2.compile(rb"[\s<>\"`]|\]\(|$")
