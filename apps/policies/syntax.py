"""Reads a condition's text, to find on save the mistakes that would otherwise show only as held or denied calls."""

import difflib
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import cel
from django.utils.translation import gettext as _

from apps.policies.conditions import (
    EXTRA_FUNCTIONS,
    LOOP,
    STRING,
    VARIABLES,
    ConditionError,
    Facts,
    code_of,
    compile_condition,
)

MAX_LENGTH = 4000
FIELDS = {"user": ("name", "groups"), "agent": ("code",), "tool": ("name", "readOnly", "labels")}
TYPES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}
FUNCTIONS = (
    *("bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint"),
    *("contains", "endsWith", "matches", "size", "startsWith", *EXTRA_FUNCTIONS),
    *("getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear", "getFullYear", "getMonth"),
    *("getHours", "getMilliseconds", "getMinutes", "getSeconds"),
)
EXAMPLE = Facts({}, "1", ["1", "2", "3"], "1", "1", read_only=False, now=datetime(2030, 1, 1, tzinfo=UTC))

FIELD = re.compile(r"(?<![\w.])(\w+)\s*\.\s*(\w+)\b(?!\s*\()")
LITERAL_CALL = re.compile(rf"(\.matches|\btimestamp|\bduration)\(\s*{STRING}\s*\)")
# Every string is consumed, so a match cannot begin at a closing quote.
MEMBERSHIP = re.compile(rf"({STRING})(\s*in\s+user\.groups\b)?")


def find_problem(source: str) -> str:
    """A sentence for the author, or "" if nothing is wrong."""
    if len(source) > MAX_LENGTH:
        return _("A condition can have at most %d characters.") % MAX_LENGTH
    code = code_of(source)
    try:
        program = cel.compile(source)
    except ValueError as error:
        return f"{_syntax_error(source, str(error))} {_syntax_hint(code)}".strip()
    return next(_unknown_names(program, code), "") or next(_certain_failures(source), "")


def arguments_in(source: str) -> set[str]:
    return {field for owner, field in FIELD.findall(code_of(source)) if owner == "args"}


def groups_in(source: str) -> set[str]:
    """The names that are tested as `"name" in user.groups`."""
    return {name for match in MEMBERSHIP.finditer(source) if (name := _group(match))}


def names_agent(source: str, code: str) -> bool:
    """Whether the condition may single out this agent code: by a text that is all or part of it, or by a pattern."""
    if "agent" not in compile_condition(source).uses:
        return False
    return "matches" in code_of(source) or any(_text(literal) in code for literal in re.findall(STRING, source))


def rename_group(source: str, old: str, new: str) -> str:
    literal = json.dumps(new, ensure_ascii=False)
    return MEMBERSHIP.sub(lambda match: literal + match[2] if _group(match) == old else match[0], source)


def _text(literal: str) -> str:
    with suppress(ValueError):
        return cel.evaluate(literal)
    return literal


def _group(match: re.Match[str]) -> str | None:
    return _text(match[1]) if match[2] else None


def _syntax_error(source: str, message: str) -> str:
    position = re.search(r"<input>:(\d+):(\d+):", message)
    lines = source.split("\n")
    if position is None or re.search(r"(?i)recursion (limit|depth)", message) or not 0 < int(position[1]) <= len(lines):
        return _("This is not valid CEL, or it is nested too deeply.")
    line, column = int(position[1]), int(position[2])
    if not (rest := lines[line - 1][max(column - 1, 0) :].strip()):
        return _("The condition ends too early: a value or a closing bracket is missing.")
    where = {"line": line, "column": column, "text": rest[:30]}
    return _("This is not valid CEL at line %(line)d, column %(column)d: “%(text)s”.") % where


def _syntax_hint(code: str) -> str:
    hints = {
        r"[“”‘’]": _('Use straight quotes: "text".'),
        r"(?i)\b(and|or|not)\b": _("Write && for and, || for or, and ! for not."),
        r"(?<![=!<>])=(?!=)|===": _("Compare with ==."),
        r"\d,\d{3}\b": _("Write numbers without commas."),
    }
    return next((hint for pattern, hint in hints.items() if re.search(pattern, code)), "")


def _unknown_names(program: cel.Program, code: str) -> Iterator[str]:
    local = set(LOOP.findall(code))
    for name in program.variables():
        if name not in {*VARIABLES, *TYPES, *local}:
            guess = _closest(name.lower(), [*VARIABLES, "true", "false"]) or f"args.{name}"
            yield _("There is no variable %(name)s. Did you mean %(guess)s?") % {"name": name, "guess": guess}
    for owner, field in FIELD.findall(code):
        if owner in FIELDS and owner not in local and field not in FIELDS[owner]:
            names = {"name": f"{owner}.{field}", "known": ", ".join(f"{owner}.{known}" for known in FIELDS[owner])}
            yield _("There is no field %(name)s. Use one of: %(known)s.") % names
    for name in program.functions():
        if name[0].isalpha() and name not in FUNCTIONS:
            names = {"name": name, "known": _closest(name, FUNCTIONS) or ", ".join(FUNCTIONS)}
            yield _("There is no function %(name)s. Use one of: %(known)s.") % names
    if re.search(r"\.get[A-Z]\w+\(\s*[^\s)]", code):
        yield _('Times are in UTC and take no zone. Add an offset instead: (now + duration("8h")).getHours().')


def _certain_failures(source: str) -> Iterator[str]:
    for call in LITERAL_CALL.finditer(source):
        try:
            cel.evaluate(f'""{call[0]}' if call[1] == ".matches" else call[0])
        except (RuntimeError, TypeError, ValueError):
            yield _("The text in %s is not valid there.") % call[0].lstrip(".")
    condition = compile_condition(source)
    if "args" not in condition.uses:
        try:
            condition.evaluate(replace(EXAMPLE))
        except ConditionError as error:
            yield _("This condition cannot be evaluated. %s") % error


def _closest(name: str, known: Collection[str]) -> str:
    return next(iter(difflib.get_close_matches(name, known, n=1, cutoff=0.7)), "")
