"""A card that was a JSON number leaves its marker outside any string. This puts quotation marks around it."""

import json
import re

import msgspec

from apps.core import bulk
from apps.masking.markers import CARD

# Of JSON in a string of JSON in a string…
MAX_DEPTH = 4

_MARKER = rf"-?{re.escape(CARD[:-1].decode())}[:\d]*\]"
_OPENING = rf'"(?: |\\[nrt]){{0,100}}(?!{_MARKER})[\[{{]'
_CONTAINER = re.compile(_OPENING.encode())
_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
# It passes over a stretch of what is neither a bare marker nor a string that may be JSON.
_NEXT = re.compile(
    (
        rf'((?:[^"\[-]++|(?!{_OPENING}){_STRING}|(?!{_MARKER})[\[-]){{0,1000}})'
        rf"(?:({_STRING})|({_MARKER}))?"
    ).encode()
)
_syntax = msgspec.json.Decoder(msgspec.Raw)


async def quoted(data: bytes, pacer: bulk.Pacer, depth: int = 0) -> bytes:
    mended, done = bytearray(), 0
    while (found := _NEXT.match(data, done)) and found.end() > done:
        passed, string, marker = found.groups()
        mended += passed
        if string:
            mended += await _quoted_inside(string, pacer, depth + 1)
        elif marker:
            mended += b'"%s"' % CARD
        done = found.end()
        await pacer.step()
    return bytes(mended + data[done:])


async def _quoted_inside(string: bytes, pacer: bulk.Pacer, depth: int) -> bytes:
    """A string is changed only if that makes it JSON, or lines of JSON."""
    if depth > MAX_DEPTH or CARD[:-1] not in string or not _CONTAINER.match(string):
        return string
    try:
        inner = await quoted(json.loads(string).encode(), pacer, depth)
        _syntax.decode_lines(inner)
    except (ValueError, RecursionError):
        return string
    return msgspec.json.encode(inner.decode())
