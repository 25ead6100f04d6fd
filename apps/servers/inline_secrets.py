"""Secrets that were typed into an endpoint, a command or an argument, where client configurations often carry them.

Each is stored encrypted, and a marker such as `[secret:apiKey]` takes its place. So whatever shows, searches or exports
those texts needs no care of its own.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import accumulate, count, pairwise
from typing import NamedTuple

import regex

from apps.servers.secrecy import spans
from apps.servers.secrecy.names import suggests_secret
from apps.servers.secrecy.spans import BLANK, Span

MARKER = regex.compile(r"\[secret:([\w.-]+)\]")
# Hides the rest of its text, so no character there needs escaping.
SECRET = "[secret]"
# Shows the value that starts there. It is stored with the text, so it lasts through edits, export and apply.
PLAIN = "[plain]"
# A client's variable, which someone has yet to replace. What follows its name is a default.
PLACEHOLDER = regex.compile(
    r"\$\{(?P<name>(?:input|env|config|command|localEnv|secrets?):\w[\w.-]*+|[\w./]++)(?::?[-=?+](?P<default>[^{}]*+))?\}"
)

_STAND_IN = regex.compile(rf"{MARKER.pattern}|{regex.escape(PLAIN)}")
_PROGRAM = regex.compile(r"(?:[A-Za-z]:)?[^\s:=]*")


class Address(NamedTuple):
    endpoint: str
    command: str
    args: list[str]

    @property
    def texts(self) -> list[str]:
        return [self.endpoint, self.command, *self.args]

    @classmethod
    def of(cls, texts: list[str]) -> "Address":
        return cls(texts[0], texts[1], texts[2:])


def names_in(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(name for text in texts for name in MARKER.findall(text)))


def fill(shown: Address, secrets: Mapping[str, str]) -> Address:
    """As it was typed, and as the server gets it."""
    return Address.of([_STAND_IN.sub(lambda m: secrets.get(m[1], m[0]) if m[1] else "", text) for text in shown.texts])


def declare_plain(shown: Address, secrets: Mapping[str, str]) -> Address:
    """With these secrets back in place of their markers, as harmless values."""
    plain = {name: PLAIN + value for name, value in secrets.items()}
    return Address.of([MARKER.sub(lambda marker: plain.get(marker[1], marker[0]), text) for text in shown.texts])


def declared_plain(shown: Address) -> set[str]:
    """The values that are readable only because someone said so."""
    return {value for _name, value in guess(fill(shown, {}))}


def guess(address: Address) -> Iterator[tuple[str, str]]:
    """Each value that is taken for a secret, after the name of its option, variable or parameter."""
    for index, text in enumerate(address.texts):
        for span in _spans(text, index, address.texts):
            yield span.name, text[span.start : span.end]


def hidden_values(shown: Address, secrets: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each secret after the name that says most about it: its marker's, or else that of its option or parameter."""
    guessed = {value: name for name, value in guess(fill(shown, secrets))} if secrets else {}
    on_show = MARKER.sub(" ", " ".join(shown.texts))
    return [
        (name if suggests_secret(name) else guessed.get(value, ""), value)
        for name, value in secrets.items()
        # A password that is also the user's name hides nothing, and results need the word.
        if value not in on_show
    ]


def lift(typed: Address) -> tuple[Address, dict[str, str]]:
    """The address with markers in place of its secrets, and those secrets by name."""
    taken = set(names_in(typed.texts))
    found: dict[str, str] = {}

    def marker_for(value: str, stem: str) -> str:
        name = next(name for n in count(1) if (name := stem if n == 1 else f"{stem}-{n}") not in taken)
        taken.add(name)
        found[name] = value
        return f"[secret:{name}]"

    texts = [_lift_declared(text, marker_for) for text in typed.texts]
    for index in range(len(texts)):
        # Until nothing is left to hide, so that saving the result changes nothing.
        while (lifted := _lift_guessed(index, texts, marker_for)) != texts[index]:
            texts[index] = lifted
    return Address.of(texts), found


def _lift_declared(text: str, marker_for: Callable[[str, str], str]) -> str:
    head, _tag, secret = text.partition(SECRET)
    return head + marker_for(secret, "password") if secret else text


def _lift_guessed(index: int, texts: list[str], marker_for: Callable[[str, str], str]) -> str:
    pieces = texts[index].split(PLAIN)
    text, declared = "".join(pieces), list(accumulate(map(len, pieces[:-1])))

    def kept(start: int, end: int) -> str:
        cuts = [start, *(at for at in declared if start <= at < end), end]
        return PLAIN.join(text[left:right] for left, right in pairwise(cuts))

    if not (found := _spans(text, index, texts, declared)):
        return texts[index]
    lifted, position = "", 0
    for span in found:
        lifted += kept(position, span.start) + marker_for(text[span.start : span.end], _stem(span.name))
        position = span.end
    return lifted + kept(position, len(text))


def _spans(text: str, index: int, texts: list[str], declared: Collection[int] = ()) -> list[Span]:
    """In order, and around the markers that are there already."""
    if 0 in declared or (index == 1 and _PROGRAM.fullmatch(text)):
        return []
    unmarked = MARKER.sub(_blank, text)
    previous = texts[index - 1].replace(PLAIN, "") if index > 2 else ""
    found = spans.find(PLACEHOLDER.sub(_blank, unmarked), after=previous, declared=declared)
    found += [
        Span(*placeholder.span("default"), placeholder["name"])
        for placeholder in PLACEHOLDER.finditer(unmarked)
        if placeholder["default"]
        and placeholder.start("default") not in declared
        and not any(span.start <= placeholder.start() < span.end for span in found)
    ]
    return [
        Span(*piece.span(), span.name)
        for span in sorted(found)
        for piece in regex.finditer(f"[^{BLANK}]+", unmarked, pos=span.start, endpos=span.end)
    ]


def _blank(match: "regex.Match[str]") -> str:
    return BLANK * len(match[0])


def _stem(name: str) -> str:
    telling = suggests_secret(name) or name in spans.PASSWORD_OPTIONS
    return regex.sub(r"[^\w.-]+", "-", name, flags=regex.ASCII).strip("-")[-60:] if telling else "value"
