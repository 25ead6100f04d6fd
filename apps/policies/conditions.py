"""A rule's condition: a CEL expression over the facts of one call."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

import cel

# The library copies values as it loops, so `filter` over 8,000 numbers stops the whole process for seconds.
MAX_LOOPED_VALUES = 2000
LOOP = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|filter|map)\s*\(\s*(\w+)\s*,")
# Its group is the field, unless `args` is used whole, indexed, or has a method called on it.
ARGS_MENTION = re.compile(r"args(?:\.(\w+)\b(?!\s*(?:\(|//)))?", re.ASCII)
STRING = r"""(?:[rR]"[^"]*"|[rR]'[^']*'|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
STRING_OR_COMMENT = re.compile(rf"{STRING}|//.*")


def _split(text: str, separator: str) -> list[str]:
    if str.count(text, separator) >= MAX_LOOPED_VALUES:
        raise ValueError(f"it would give more than {MAX_LOOPED_VALUES:,} parts")
    return text.split(separator)


# Called through `str`, so that any other value is an error. The library's own versions take lists and maps too.
EXTRA_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "lowerAscii": lambda text: str.encode(text).lower().decode(),
    "upperAscii": lambda text: str.encode(text).upper().decode(),
    "trim": str.strip,
    "split": _split,
}


@dataclass(slots=True)
class Facts:
    """Converting large arguments is slow, so all the conditions of a call share what has been converted."""

    args: Any
    user_name: str
    user_groups: Sequence[str]
    agent_code: str
    tool_name: str
    read_only: bool
    now: datetime
    labels: Sequence[str] = ()
    # By rule id: what other calls have used of each quota, in this call's account. Conditions cannot read it.
    spent: Mapping[int, Decimal] = field(default_factory=dict)
    # By the fields that are left out of `args`, with the names that have been added.
    _contexts: dict[frozenset[str], tuple[cel.Context, set[str]]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )
    _nested: frozenset[str] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        fields = self.args.items() if isinstance(self.args, dict) else ()
        self._nested = frozenset(name for name, value in fields if isinstance(value, (dict, list)))

    def context_for(self, condition: "Condition") -> cel.Context:
        """Holds its variables and extra functions. Nothing is converted until a condition needs it."""
        left_out = frozenset() if condition.fields is None else self._nested - condition.fields
        if left_out not in self._contexts:
            self._contexts[left_out] = cel.Context(), set()
        context, added = self._contexts[left_out]
        for name in condition.uses - added:
            added.add(name)
            if name in EXTRA_FUNCTIONS:
                context.add_function(name, EXTRA_FUNCTIONS[name])
                continue
            value = VARIABLES[name](self)
            if name == "args" and left_out:
                value = {key: item for key, item in value.items() if key not in left_out}
            # CEL cannot hold half a surrogate pair or a 400-digit number. Conditions that read one then fail.
            with suppress(ValueError):
                context.add_variable(name, value)
        return context


VARIABLES: dict[str, Callable[[Facts], Any]] = {
    "args": lambda facts: facts.args,
    "user": lambda facts: {"name": facts.user_name, "groups": list(facts.user_groups)},
    "agent": lambda facts: {"code": facts.agent_code},
    "tool": lambda facts: {"name": facts.tool_name, "readOnly": facts.read_only, "labels": list(facts.labels)},
    "now": lambda facts: facts.now,
}


class ConditionError(Exception):
    """The condition gave neither true nor false. The message may quote the arguments."""


@dataclass(frozen=True, slots=True)
class Condition:
    program: cel.Program | None
    # The variables and extra functions that it mentions.
    uses: frozenset[str] = frozenset()
    loops: bool = False
    # The only fields of `args` that it can read. None if it could read any.
    fields: frozenset[str] | None = None

    def evaluate(self, facts: Facts) -> bool:
        if not isinstance(value := self.value(facts), bool):
            raise ConditionError("Its value is not true or false.")
        return value

    def value(self, facts: Facts) -> Any:
        if self.program is None:
            raise ConditionError("It is not valid CEL.")
        if self.loops and "args" in self.uses and _has_more_values(facts.args, MAX_LOOPED_VALUES):
            raise ConditionError(f"It has a loop, and the arguments hold more than {MAX_LOOPED_VALUES:,} values.")
        try:
            return self.program.execute(facts.context_for(self))
        except KeyError as error:
            raise ConditionError(f"There is no field {error}.") from error
        except TypeError as error:
            raise ConditionError("It compares or combines values of different types.") from error
        except Exception as error:
            raise ConditionError(str(error)) from error


@lru_cache(maxsize=4096)
def compile_condition(source: str) -> Condition:
    """Text that does not parse gives a condition that always fails, so that one bad row stops no other rule."""
    try:
        program = cel.compile(source)
    except ValueError:
        return Condition(None)
    uses = (VARIABLES.keys() & program.variables()) | (EXTRA_FUNCTIONS.keys() & program.functions())
    # In the source as written: a mention in a string or comment can only add to what is converted.
    mentions = ARGS_MENTION.findall(source)
    fields = frozenset(mentions) if all(mentions) else None
    return Condition(program, frozenset(uses), LOOP.search(code_of(source)) is not None, fields)


def code_of(source: str) -> str:
    """With its strings emptied and its comments gone."""
    return STRING_OR_COMMENT.sub(lambda match: " " if match[0].startswith("//") else '""', source)


def _has_more_values(value: Any, limit: int) -> bool:
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), dict | list):
            if (limit := limit - len(value)) < 0:
                return True
            waiting += value.values() if isinstance(value, dict) else value
    return False
