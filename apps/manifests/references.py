"""References to environment variables. Secrets leave as them, and secrets and addresses come in through them."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from apps.core import jsontext
from apps.manifests.errors import Place

REFERENCE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)\})?")


@dataclass(frozen=True)
class Hidden:
    """A stored secret. It can be compared, but YAML cannot write it."""

    value: str = field(repr=False)


class Unset(Exception):
    """Its message is the name of a variable that is not set, or is empty."""


def hidden(value: str) -> Hidden | str:
    return Hidden(value) if value else ""


def replace_hidden(data: Any, replace: Callable[[Place, Hidden], Any], place: Place = ()) -> Any:
    if isinstance(data, dict):
        return {key: replace_hidden(value, replace, (*place, key)) for key, value in data.items()}
    return replace(place, data) if isinstance(data, Hidden) else data


def find_hidden(data: Any) -> dict[Place, Hidden]:
    found: dict[Place, Hidden] = {}
    replace_hidden(data, found.setdefault)
    return found


def with_references(data: Any) -> Any:
    names = {place: _variable(place) for place in find_hidden(data)}
    uses = Counter(names.values())

    def reference(place: Place, _secret: Hidden) -> str:
        # One variable for two secrets would send one server's token to another.
        distinct = uses[names[place]] == 1 and str(place).isascii()
        suffix = "" if distinct else "_" + hashlib.sha256(repr(place).encode()).hexdigest()[:6].upper()
        return f"${{{names[place]}{suffix}}}"

    return replace_hidden(data, reference)


def names_in(text: str) -> list[str]:
    return list(filter(None, REFERENCE.findall(text)))


def escaped(address: str) -> str:
    """What `resolve` turns back into this address."""
    return REFERENCE.sub(lambda match: match[0] if match[0] == "${" else f"${match[0]}", address)


def resolve(text: str, environment: Mapping[str, str], *, is_address: bool = False) -> str:
    """An address may hold a client's placeholder, such as ${input:token}. In a secret that can only be a mistake."""

    def fill(match: re.Match[str]) -> str:
        if match[0] == "$${" or (match[0] == "${" and is_address):
            return "${"
        if match[1] is None:
            raise ValueError("Write a reference as ${NAME}, and a plain ${ as $${.")
        if not environment.get(match[1]):
            raise Unset(match[1])
        if environment[match[1]] != jsontext.storable(environment[match[1]]):
            raise ValueError(f"The variable {match[1]} holds a character that cannot be stored.")
        return environment[match[1]]

    return REFERENCE.sub(fill, text)


def _variable(place: Place) -> str:
    """`servers.wiki.auth.clientSecret` gives SERVER_WIKI_CLIENT_SECRET."""
    section, entry, *rest = map(str, place)
    key = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", rest[-1])
    return "_".join(re.findall(r"[A-Za-z0-9]+", f"{section.removesuffix('s')} {entry} {key}")).upper()
