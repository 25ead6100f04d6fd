"""Finds what a mail program, a chat or a browser would take for a link."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import re2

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
_PUNCTUATION = ".,;:!?)]}'*_\u2019\u201d\u3002\uff0c\uff09\uff01\uff1f"


def links_in(text: str) -> Iterator[str]:
    if "." not in text and ":" not in text:
        return
    (start, end), encoded, at = _patterns(), text.encode(errors="replace"), 0
    while found := start.search(encoded, at):
        begins = max(found.start(1), found.start(2))
        at = end.search(encoded, begins).start()
        yield encoded[begins:at].decode().rstrip(_PUNCTUATION)


@cache
def _patterns() -> tuple[Any, Any]:
    """RE2 takes time in proportion to the text, whatever it holds."""
    return re2.compile(f"(?i){_STARTS}".encode()), re2.compile(rb"[\s<>\"`]|\]\(|$")
