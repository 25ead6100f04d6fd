"""Private keys in PEM's armour, whole or with one end cut off.

Their lines may be indented, numbered, quoted or escaped, so anything short may stand between two of them.
"""

import re
from collections.abc import Iterable, Iterator

from apps.masking import markers
from apps.masking.detector import BASE64, Detector, Span

MAX_KEY_BYTES = 64 * 1024
MAX_GAP_BYTES = 200

_DASHES = b"-----"
# An escape is matched only to be passed over, so that the n of a line break begins no run.
_RUN = re.compile(rf"({BASE64}{{16,}}=*)|[A-Za-z\d]+|\\+(?:u[\da-fA-F]{{4}}|.)?".encode())
_UNLIKE_A_WORD = re.compile(rb"(?=.*[a-z])(?=.*[A-Z]).*[\d+/=]|.{60}")
# A full line, or the way in which DER and OpenSSH begin.
_LINE = re.compile(rb"(?!(.)\1{16}).{60}|(?:M[CHI]|b3Bl).{22}")
_QUOTE = re.compile(rb'"|\\u0022')
_ANY_EDGE = re.compile(rb"-----(?:BEGIN|END) ")
_FOOTER = re.compile(rb"-----END [A-Z\d ]{1,50}-----")


def _confirm(data: bytes, start: int, end: int) -> list[Span]:
    """Code that only names the armour has no line of a key beside it."""
    is_header = data.startswith(b"-----BEGIN", start)
    spans = _from_header(data, start, end) if is_header else _up_to_footer(data, start, end)
    has_key = any(_LINE.match(data, *span) for span in spans if not data.startswith(_DASHES, span[0]))
    return _joined(data, spans) if has_key else []


def _from_header(data: bytes, start: int, end: int) -> list[Span]:
    edge = _ANY_EDGE.search(data, end, end + MAX_KEY_BYTES)
    limit = edge.start() if edge else end + MAX_KEY_BYTES
    footer = _FOOTER.match(data, limit)
    return _chain((start, end), [*_runs(data, end, limit), *([footer.span()] if footer else [])])


def _up_to_footer(data: bytes, start: int, end: int) -> list[Span]:
    floor = max(start - MAX_KEY_BYTES, 0)
    floor = max(floor, data.rfind(_DASHES, floor, start))
    # One that begins at the very floor may begin inside an escape.
    runs = [run for run in _runs(data, floor, start) if run[0] > floor]
    return _chain((start, end), reversed(runs))[::-1]


def _runs(data: bytes, start: int, end: int) -> Iterator[Span]:
    return (run.span() for run in _RUN.finditer(data, start, end) if run[1] and _UNLIKE_A_WORD.match(run[1]))


def _chain(first: Span, others: Iterable[Span]) -> list[Span]:
    """As far as each is near the last, in either direction."""
    chain = [first]
    for start, end in others:
        if max(start - chain[-1][1], chain[-1][0] - end) > MAX_GAP_BYTES:
            break
        chain.append((start, end))
    return chain


def _joined(data: bytes, spans: list[Span]) -> list[Span]:
    """One span for all that is in the same string."""
    joined = spans[:1]
    for start, end in spans[1:]:
        if _QUOTE.search(data, joined[-1][1], start):
            joined.append((start, end))
        else:
            joined[-1] = (joined[-1][0], end)
    return joined


PRIVATE_KEYS = Detector(markers.SECRET, "", r"-----(?:BEGIN|END) [A-Z\d ]*PRIVATE KEY(?: BLOCK)?-----", _confirm)
