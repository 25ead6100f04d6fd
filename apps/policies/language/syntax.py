"""A condition as a tree. The `cel` package judges and runs the text, but does not show its own tree."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import Any

import cel

TOKEN = re.compile(
    r"""(?P<space> \s+ | //[^\n]* )
    | (?P<literal>
        [bB]?[rR] (?: \"\"\".*?\"\"\" | '''.*?''' | "[^"]*" | '[^']*' )
      | [bB]? (?: \"\"\"(?:\\.|[^\\])*?\"\"\" | '''(?:\\.|[^\\])*?''' | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' )
      | 0x[0-9a-fA-F]+[uU]? | \d*\.\d+(?:[eE][+-]?\d+)? | \d+(?:[eE][+-]?\d+|[uU])?
      | (?:true|false|null)\b )
    | (?P<name> \w+ )
    | && | \|\| | [=!<>]= | .""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
ORDERINGS = ("<", "<=", ">", ">=")
ARITHMETIC = ("+", "-", "*", "/", "%")
# From the loosest to the tightest.
LEVELS = (("||",), ("&&",), (*ORDERINGS, "==", "!=", "in"), ("+", "-"), ("*", "/", "%"))
BINDING = {symbol: level for level, symbols in enumerate(LEVELS) for symbol in symbols}
QUANTIFIERS = ("all", "exists", "exists_one", "existsOne")
LOOPS = (*QUANTIFIERS, "filter", "map")

# Put this text in place of the source from here to there.
Edit = tuple[int, int, str]


class Form(Enum):
    LITERAL = auto()
    VARIABLE = auto()
    FIELD = auto()
    INDEX = auto()
    CALL = auto()
    # Its first part is what it is called on.
    METHOD = auto()
    # Its parts are what it runs over, its variable, and one or two expressions.
    LOOP = auto()
    # With one, two or three parts, or any number for && and ||.
    OPERATOR = auto()
    LIST = auto()
    # Keys and values alternate.
    MAP = auto()


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    form: Form
    name: str
    parts: tuple["Node", ...]
    source: str = field(repr=False)
    start: int
    end: int
    # Where the symbol between two parts is.
    symbol_at: int = 0

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @property
    def value(self) -> Any:
        """A literal's value. None for anything else."""
        return _value(self.name) if self.form is Form.LITERAL else None

    @property
    def key(self) -> str | None:
        """The field that `a.b` or `a["b"]` reads."""
        key = self.name if self.form is Form.FIELD else self.parts[1].value if self.form is Form.INDEX else None
        return key if isinstance(key, str) else None

    def is_variable(self, name: str) -> bool:
        return self.form is Form.VARIABLE and self.name == name

    def may_single_out(self, *names: str) -> bool:
        """It is a text that is all or part of one of these names, or it matches a pattern."""
        if isinstance(text := self.value, str):
            return text != "" and any(text.casefold() in name.casefold() for name in names)
        return self.form is Form.METHOD and self.name == "matches"

    def walk(self) -> Iterator["Node"]:
        """Itself and all within it, each before its parts."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.parts)


def parse(source: str) -> Node | None:
    """`source` must have compiled. None if it has syntax that `cel` accepts and cannot run, such as `Point{x: 1}`."""
    parser = _Parser(source)
    with suppress(ValueError):
        tree = parser.expression()
        parser.take("")
        return tree
    return None


def edited(source: str, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [source[done:start], text]
        done = end
    return "".join(pieces) + source[done:]


@lru_cache(maxsize=1024)
def _value(literal: str) -> Any:
    # Digits alone may be out of range where they are not after their minus sign.
    with suppress(ValueError):
        return cel.evaluate(literal)
    return None


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        tokens = [token for token in TOKEN.finditer(source) if token.lastgroup != "space"]
        self.tokens = [(token[0], token.lastgroup, *token.span()) for token in reversed(tokens)]
        self.kind: str | None = None
        self.next, self.start, self.end = "", 0, 0
        self.take()

    def take(self, expected: str | None = None) -> str:
        if expected not in (None, taken := self.next):
            raise ValueError(taken)
        self.taken_to = self.end
        self.next, self.kind, self.start, self.end = self.tokens.pop() if self.tokens else ("", None, -1, -1)
        return taken

    def node(self, start: int, form: Form, name: str, *parts: Node, symbol_at: int = 0) -> Node:
        return Node(form, name, parts, self.source, start, self.taken_to, symbol_at)

    def expression(self) -> Node:
        start, test = self.start, self.binary(0)
        if self.next != "?":
            return test
        self.take()
        chosen = self.binary(0)
        self.take(":")
        return self.node(start, Form.OPERATOR, "?", test, chosen, self.expression())

    def binary(self, loosest: int) -> Node:
        start, left = self.start, self.unary()
        while (level := BINDING.get(self.next, -1)) >= loosest:
            at, symbol = self.start, self.take()
            parts = [left, self.binary(level + 1)]
            while symbol in ("&&", "||") and self.next == symbol:
                self.take()
                parts.append(self.binary(level + 1))
            left = self.node(start, Form.OPERATOR, symbol, *parts, symbol_at=at)
        return left

    def unary(self) -> Node:
        start, signs = self.start, ""
        while self.next in ("!", "-"):
            signs += self.take()
        node = self.member()
        for sign in "-!":
            # In pairs they cancel.
            if signs.count(sign) % 2:
                node = self.node(start, Form.OPERATOR, sign, node)
        return node

    def member(self) -> Node:
        start, node = self.start, self.primary()
        while self.next in (".", "["):
            if self.take() == "[":
                node = self.node(start, Form.INDEX, "", node, *self.until("]"))
                continue
            name = self.take()
            if self.next != "(":
                node = self.node(start, Form.FIELD, name, node)
                continue
            self.take()
            given = self.until(")")
            loops = name in LOOPS and (len(given) == 2 or (name, len(given)) == ("map", 3))
            node = self.node(start, Form.LOOP if loops else Form.METHOD, name, node, *given)
        return node

    def primary(self) -> Node:
        start, kind, text = self.start, self.kind, self.take()
        if kind == "literal":
            return self.node(start, Form.LITERAL, text)
        if kind == "name" and self.next != "(":
            return self.node(start, Form.VARIABLE, text)
        if kind == "name":
            self.take()
            return self.node(start, Form.CALL, text, *self.until(")"))
        if text == "(":
            return self.until(")")[0]
        if text == "[":
            return self.node(start, Form.LIST, "", *self.until("]"))
        if text == "{":
            return self.node(start, Form.MAP, "", *self.until("}"))
        raise ValueError(text)

    def until(self, closing: str) -> list[Node]:
        parts = []
        while self.next != closing:
            if self.next in (",", ":"):
                self.take()
            else:
                parts.append(self.expression())
        self.take()
        return parts
