"""Mail addresses in Latin letters. Chinese has no spaces, so other scripts could not be told from the words around."""

import re

from apps.masking import markers
from apps.masking.detector import ESCAPE, Detector, Span

_ACCENTED = r"[\xc3-\xc5][\x80-\xbf]|\\+u0(?:0[c-fC-F]|1[0-7])[0-9a-fA-F]"
_LETTER = rf"(?:[A-Za-z\d]|{_ACCENTED})"
_NAME = rf"{_LETTER}(?:{_LETTER}|[_.+-]|%2B|\\+u002[bB])*"
_DOMAIN = rf"(?:(?:{_LETTER}|-)+\.)+[A-Za-z]{{2,}}\b"
_AT = r"(?:@|%40|\\+u0040)"
_LEAD = rf"(?:{ESCAPE}|[\W_])[_.+-]*"
_LOOK_ALIKE = re.compile(
    # A decorator after a line break, a repository, a package's version, a file for dense screens, a systemd unit.
    rf"{_AT}|git@|.*@v?\d+\.[\dx]|.*\.(?:png|jpe?g|gif|svg|webp|js|css|json|service|socket|timer)$".encode()
)


def _confirm(data: bytes, start: int, end: int) -> list[Span]:
    return [] if _LOOK_ALIKE.match(data, start, end) else [(start, end)]


ADDRESSES = Detector(markers.EMAIL, _LEAD, f"{_NAME}{_AT}{_DOMAIN}", _confirm)
