"""Finds where the secrets are in an argument or an address.

A text of a known form is taken apart, so that only its secret parts are hidden. Any other is hidden whole, unless it is
plainly harmless.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import regex

from apps.servers.secrecy import shapes
from apps.servers.secrecy.names import Meaning, meaning, suggests_secret

# Takes the place of each character that is not to be judged, such as those of a marker.
BLANK = "\ue000"
# Past these, a text is hidden unread.
MAX_LENGTH = 4000
MAX_DEPTH = 8
# As often a port or a package, so what follows decides.
PASSWORD_OPTIONS = ("-p", "-P", "-a", "-k")
LOGIN_OPTIONS = ("-u", "--user", "--login", "--userid")

_BLANKS = regex.compile(f"{BLANK}+")
_SCHEME = regex.compile(r"(?i)(bearer|basic|token) +(?=\S)")
_HOST = rf"(?:[\w.%{BLANK}-]+|\[[\da-fA-F:]+\])(?::[\d{BLANK}]+)?"
_TAIL = r"(?P<path>/[^\s?#;]*)?(?P<query>[?#;].*)?"
_NAME = rf"[A-Za-z_{BLANK}][\w.{BLANK}-]*+"
_KEY = rf"{_NAME}(?: [A-Za-z_]++)?"

_OPTION = regex.compile(r"(?P<name>--?[\w.-]+)=(?P<value>.*)|(?P<name>-p)(?P<value>\S.*)", regex.DOTALL)
_QUOTED = regex.compile(r"""(["'])(?P<value>.*)\1""", regex.DOTALL)
# What shows the digits after a colon to be a port: a web host before them, or a parameter or /@ after them.
_PORT = r"(?<=https?://(?:[^/]*[.\]][^/]*|localhost):)\d+[/?#]|\d+(?:/[^@]*)?(?:[?;&]\w+=|/@)"
# A password may hold anything, so it runs to the last @.
_URL = regex.compile(
    r"(?P<scheme>[A-Za-z][A-Za-z\d+.:-]{0,40})://"
    rf"(?:(?P<user>[^\s/:?#;]*)(?::(?!{_PORT})(?P<password>.*))?@)?"
    rf"(?P<host>{_HOST}(?:,{_HOST})*)?{_TAIL}",
    regex.DOTALL,
)
_DSN = regex.compile(
    rf"(?:jdbc:[a-z:]+:)?(?P<user>[\w.{BLANK}-]+)[:/](?P<password>.+)@"
    rf"(?:(?P<lead>tcp\()(?P<host>{_HOST})\)|(?P<lead>//)?(?P<host>{_HOST})(?::[A-Za-z]+)?){_TAIL}",
    regex.DOTALL,
)
# But not a container's user and group.
_LOGIN = regex.compile(r"(?!\d+:\d+\Z)(?P<user>[^:/]+)[:/](?!/)(?P<password>.+)", regex.DOTALL)
_PARAMETER = regex.compile(r"[?#;&](?:(?P<name>[^=?#;&]+)=(?!=))?(?P<value>\{[^}]*\}|(?:[^#;&]|[#;](?![\w ]+=))*)")
_PAIR = regex.compile(
    rf"""(?P<name>{_KEY})=(?!=)(?P<value>(?:"[^"]*"|'[^']*'|\{{.*\}})?.*?)(?:;\s*(?={_KEY}=)|[&,\s]\s*(?={_NAME}=)|;?\Z)""",
    regex.DOTALL,
)
_LABELLED = regex.compile(rf"(?P<name>[\w.{BLANK}-]+): *(?P<value>.*)", regex.DOTALL)
_JSON_TOKEN = regex.compile(
    rf'\s*(?:"(?P<value>(?:[^"\\]|\\.)*+)"(?P<is_key>\s*:)?|(?P<value>[\w.+{BLANK}-]++)|(?P<sign>[][{{}},]))\s*'
)
_SHELL_WORD = regex.compile(r"""(?:"[^"]*"|'[^']*'|\{.*\}|\S)+""", regex.DOTALL)


class Span(NamedTuple):
    start: int
    end: int
    # Of the option, variable or parameter that the text is the value of. Empty if it has none.
    name: str


@dataclass(frozen=True)
class _Part:
    """A stretch of an argument that is judged as one value."""

    text: str
    start: int
    name: str
    # Where the values start that a superuser has called harmless.
    declared: Collection[int]
    depth: int = 0

    def inner(self, span: tuple[int, int], name: str = "") -> "_Part":
        text = self.text[span[0] : span[1]]
        return replace(self, text=text, start=self.start + span[0], name=name, depth=self.depth + 1)

    def hidden(self) -> list[Span]:
        if self.start in self.declared or not self.text.strip(BLANK):
            return []
        return [Span(self.start, self.start + len(self.text), self.name)]


def find(text: str, *, after: str = "", declared: Collection[int] = ()) -> list[Span]:
    """`after` is the argument before this one, which may be the option that it belongs to."""
    return _judge(_Part(text, 0, _name_given_by(after, text), declared))


def _name_given_by(previous: str, text: str) -> str:
    if text.startswith("--") and shapes.is_option(text.partition("=")[0]):
        return ""
    if regex.fullmatch(r"-[A-Za-z]", text) or (previous in PASSWORD_OPTIONS and shapes.is_option(text)):
        return ""
    is_label = regex.fullmatch(r"(?i)[\w-]+:|x-[\w-]+|authorization|bearer|password|token", previous)
    return previous if is_label or shapes.is_option(previous) else ""


def _readable(text: str) -> str:
    return _BLANKS.sub("x", text)


def _judge(part: _Part) -> list[Span]:
    if not part.hidden():
        return []
    if len(part.text) > MAX_LENGTH or part.depth > MAX_DEPTH:
        return part.hidden()
    text = _readable(part.text)
    if suggests_secret(part.name) and not shapes.SWITCH.fullmatch(text):
        scheme = _SCHEME.match(part.text)
        return part.inner((scheme.end() if scheme else 0, len(part.text)), part.name).hidden()
    if part.name in PASSWORD_OPTIONS:
        return [] if shapes.is_port_or_package(text) or shapes.is_path(text) else part.hidden()
    if part.name in LOGIN_OPTIONS and (login := _LOGIN.fullmatch(part.text)):
        return list(_login(part, login))
    if shapes.is_harmless(text):
        return []
    for form in (_option, _url, _json, _quoted, _pairs, _dsn, _labelled, _shell_words):
        if (spans := form(part)) is not None:
            return spans
    return part.hidden()


def _unless_name(part: _Part) -> list[Span]:
    words = regex.findall(r"[^ ,:]+", _readable(part.text))
    return [] if all(map(shapes.is_name, words)) and not shapes.KEY_PREFIX.match(part.text) else part.hidden()


# Each of these gives None for a text that is not of its form.


def _option(part: _Part) -> list[Span] | None:
    match = _OPTION.fullmatch(part.text)
    if not match or not shapes.is_name(match["name"]) or shapes.is_option(part.text.split()[0]):
        return None
    return _judge(part.inner(match.span("value"), match["name"]))


def _quoted(part: _Part) -> list[Span] | None:
    match = _QUOTED.fullmatch(part.text)
    return _judge(part.inner(match.span("value"), part.name)) if match else None


def _url(part: _Part) -> list[Span] | None:
    match = _URL.fullmatch(part.text)
    if not match or not shapes.is_name(regex.sub(r"[+:]", "-", match["scheme"])):
        return None
    # Readers must see where calls go. Without a dot, though, a "host" may be a token, as in slack://TOKEN/channel.
    is_host = match["scheme"].lower() in ("http", "https") or regex.search(r"[.\[]", match["host"] or ".")
    host = [] if is_host else _unless_name(part.inner(match.span("host")))
    return [*_login(part, match), *host, *_path_and_query(part, match)]


def _dsn(part: _Part) -> list[Span] | None:
    match = _DSN.fullmatch(part.text)
    if not match or _unless_name(part.inner(match.span("host"))):
        return None
    # In admin:P@ssw0rd, what follows the @ is the rest of the password.
    if not (match["lead"] or shapes.is_surely_host(match["host"])):
        return None
    return [*_login(part, match), *_path_and_query(part, match)]


def _login(part: _Part, match: "regex.Match[str]") -> Iterator[Span]:
    if match["user"]:
        yield from (_unless_name if match["password"] else _judge)(part.inner(match.span("user")))
    if match["password"]:
        yield from part.inner(match.span("password"), "password").hidden()


def _path_and_query(part: _Part, match: "regex.Match[str]") -> Iterator[Span]:
    if match["path"] and (match["host"] or not shapes.is_path(_readable(match["path"]).removeprefix("/"))):
        previous = ""
        for step in regex.finditer(r"[^/]+", part.text, pos=match.start("path"), endpos=match.end("path")):
            # As in /token/…/mcp, but not /auth/login.
            names_it = meaning(previous) != Meaning.PERHAPS_SECRET or previous == "key"
            value = part.inner(step.span(), previous if names_it and step[0] not in ("mcp", "sse") else "")
            # What reads as a mail address may be the end of a password, and the real host.
            yield from value.hidden() if regex.search(r".@.+\.[a-z]+\Z", step[0]) else _judge(value)
            previous = step[0] if shapes.is_harmless(step[0]) else ""
    if match["query"]:
        for parameter in _PARAMETER.finditer(part.text, pos=match.start("query")):
            odd_name = _unless_name(part.inner(parameter.span("name"))) if parameter["name"] else []
            yield from odd_name
            yield from _judge(part.inner(parameter.span("value"), "" if odd_name else parameter["name"] or ""))


def _pairs(part: _Part) -> list[Span] | None:
    """A variable, a connection string or a list of settings."""
    spans: list[Span] = []
    position = 0
    while position < len(part.text):
        pair = _PAIR.match(part.text, position)
        if not pair or _unless_name(part.inner(pair.span("name"))) or not (position or pair["value"]):
            return None
        if not position and suggests_secret(pair["name"]):
            # A variable's value may hold what looks like another pair.
            return _judge(part.inner((pair.start("value"), len(part.text)), pair["name"]))
        spans += _judge(part.inner(pair.span("value"), pair["name"]))
        position = pair.end()
    return spans


def _labelled(part: _Part) -> list[Span] | None:
    """A header, or a user and a password. The two look alike, so even a word after the colon is hidden."""
    match = _LABELLED.fullmatch(part.text)
    if not match or not shapes.is_harmless(_readable(match["name"])):
        return None
    value = part.inner(match.span("value"), match["name"])
    return _judge(value) if suggests_secret(match["name"]) else value.hidden()


def _json(part: _Part) -> list[Span] | None:
    """By its tokens, because a parser tells neither where a value was nor what to make of a marker for a number."""
    if not part.text.lstrip().startswith(("{", "[")):
        return None
    spans: list[Span] = []
    enclosing: list[str] = []
    position, key, previous = 0, "", ""
    while position < len(part.text):
        if not (token := _JSON_TOKEN.match(part.text, position)):
            return None
        position = token.end()
        if token["sign"] in ("{", "["):
            enclosing.append(key)
        elif token["sign"] in ("}", "]"):
            key = enclosing.pop() if enclosing else ""
        elif token["is_key"]:
            odd_key = _unless_name(part.inner(token.span("value")))
            spans += odd_key
            key, previous = "" if odd_key else token["value"], ""
        elif not token["sign"]:
            names = [_name_given_by(previous, token["value"]) or key, *enclosing[-MAX_DEPTH:]]
            spans += _judge(part.inner(token.span("value"), next(filter(suggests_secret, names), names[0])))
            previous = token["value"]
    return spans


def _shell_words(part: _Part) -> list[Span] | None:
    words = list(_SHELL_WORD.finditer(part.text))
    if [word[0] for word in words] == [part.text]:
        return None
    spans = [
        span
        for previous, word in zip(["", *(word[0] for word in words)], words, strict=False)
        for span in _judge(part.inner(word.span(), _name_given_by(previous, word[0])))
    ]
    # What is no command line may be a passphrase, of which no word may show.
    return spans if not spans or regex.search(r"(^|\s)(--?[A-Za-z]|&&)", part.text) else None
