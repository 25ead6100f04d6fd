"""Which values let someone in.

Far fewer than are hidden from readers: hiding a tenant's id costs nothing, but taking it out of a result corrupts that.
"""

import re
from collections.abc import Iterator
from enum import Enum
from itertools import islice

from apps.servers.secrecy import shapes
from apps.servers.secrecy.names import Meaning, meaning
from apps.servers.secrecy.spans import PASSWORD_OPTIONS

# A shorter word or number would be met in results by chance.
SHORTEST_WORD = 8
MAX_PAIRS = 100

_TOKEN = re.compile(r"[\w+=%/.~-]{16,}", re.ASCII)
_HOST = re.compile(r"([a-z\d-]+\.)+[a-z]{2,8}")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
# In a URL, or at the start of a connection string.
_LOGIN = re.compile(
    r"(?:://(?![\w-]+\.[\w.-]+(?::\d+)?[/?;])|\A(?=\w)(?![\w+:]+://))"
    r"(?P<user>[^/:@\s]{0,200})(?:[:/](?P<password>\S{1,500}))?@(?=[\w/\[])"
)
# After an authorization's scheme, or after Twilio's account and key.
_LED_TOKEN = re.compile(r"(?:(?i:bearer|basic) +(?=\S{16})|AC\w+/SK\w+:)(\S+)")
# In a query, a connection string, a header, or JSON that may be escaped. A lookahead, because pairs nest.
_PAIR = re.compile(
    r"""(?<![\w-])(?=([\w-]{1,100})\\{0,9}["']?(?:=|: ?)\\{0,9}["']?((?i:bearer |basic )?[^\s&;,"'\\]{1,2000}))"""
)


class Certainty(Enum):
    NONE = 0
    # It may be a credential, or is one that reads as an ordinary word.
    DOUBTFUL = 1
    SURE = 2


def certainty(name: str, value: str) -> Certainty:
    """That `value` is a credential, where `name` is its variable, header, option or parameter."""
    said = Meaning.PERHAPS_SECRET if name in PASSWORD_OPTIONS else meaning(name)
    if said not in (Meaning.SECRET, Meaning.PERHAPS_SECRET):
        is_key = (said != Meaning.SETTING or shapes.KEY_PREFIX.match(value)) and _looks_random(value)
        return Certainty.SURE if is_key else Certainty.NONE
    if shapes.is_path(value) or shapes.SWITCH.fullmatch(value):
        return Certainty.NONE
    is_long_secret = said == Meaning.SECRET and len(value) >= SHORTEST_WORD
    return Certainty.SURE if is_long_secret or not shapes.is_harmless(value) else Certainty.DOUBTFUL


def may_be_password(name: str, value: str) -> bool:
    """For a hidden argument that `certainty` finds nothing in."""
    is_setting = meaning(name) in (Meaning.SETTING, Meaning.LABEL)
    return not (is_setting or shapes.is_harmless(value) or _UUID.fullmatch(value))


def holds_weak_password(text: str) -> bool:
    """Results keep a word such as tiger, but must not keep scott/tiger@db."""
    return any(value != text and certainty(name, value) == Certainty.DOUBTFUL for name, value in with_parts("", text))


def with_parts(name: str, value: str) -> Iterator[tuple[str, str]]:
    """The value, and the named values inside it, which a server may echo on their own."""
    yield name, value
    yield from ((pair[1], pair[2]) for pair in islice(_PAIR.finditer(value), MAX_PAIRS))
    if token := _LED_TOKEN.fullmatch(value):
        yield "token", token[1]
    if login := _LOGIN.search(value):
        # A key may stand in the user's place.
        yield "", login["user"]
        if login["password"]:
            # In postgres:postgres@ it is an ordinary word.
            yield ("auth" if login["password"] == login["user"] else "password"), login["password"]


def _looks_random(value: str) -> bool:
    """As a key does. A long name does not, nor does a UUID, which is far more often the id of something."""
    if not _TOKEN.fullmatch(value) or shapes.is_path(value) or _HOST.fullmatch(value):
        return False
    if re.fullmatch(r"(?=.*[a-f])[\da-f]{20,}", value):
        return True
    in_one_case = value in (value.lower(), value.upper())
    if in_one_case and not (shapes.KEY_PREFIX.match(value) or re.search(r"[A-Za-z\d]{16}", value)):
        return False
    return not all(shapes.is_name(part) or part.isdecimal() for part in re.split(r"[+=%/~]", value) if part)
