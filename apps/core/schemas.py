"""JSON Schema validation that cannot reach the network or run for long, whatever the schema and the arguments."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from types import SimpleNamespace
from typing import Any

import attrs
import re2
import regex
from jsonschema import Draft202012Validator, ValidationError, _keywords, _legacy_keywords, _utils, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from apps.core import jsontext

MAX_PROBLEMS = 5
MAX_PROBLEM_LENGTH = 300
MAX_PATTERN_SECONDS = 1.0
# The backtracking engine writes counted repeats out in full.
MAX_REPEATS = 100_000

_budget = threading.local()
_quiet = re2.Options()
_quiet.log_errors = False


class TooSlow(Exception):
    """The check used up its time."""


class UnusableSchema(Exception):
    """The schema is malformed, or refers to something outside itself."""


class Schema:
    def __init__(self, definition: Any) -> None:
        self.definition = definition
        self._validator: Any = None

    def problems(self, arguments: Any, *, seconds: float) -> list[str]:
        """What is wrong with `arguments`. `seconds` is processor time, so a busy machine changes no answer."""
        _budget.ends = time.thread_time() + seconds
        try:
            if self._validator is None:
                dialect = validators.validator_for(self.definition, default=Draft202012Validator)
                # An empty registry of our own has no way to retrieve a remote $ref.
                self._validator = _bounded(dialect)(self.definition, registry=Registry())
            return [_describe(error) for error in islice(self._validator.iter_errors(arguments), MAX_PROBLEMS)]
        except TooSlow:
            raise
        except TimeoutError:
            raise TooSlow from None
        except Exception as error:
            # jsonschema raises whatever a malformed schema happens to trip over.
            raise UnusableSchema(type(error).__name__.lstrip("_")) from error
        finally:
            _budget.ends = math.inf


def _describe(error: ValidationError) -> str:
    cause = best_match([error])
    message = cause.message
    if len(message) > MAX_PROBLEM_LENGTH:
        # A message quotes the value first and says what is wrong with it last.
        message = f"{message[: MAX_PROBLEM_LENGTH // 2]}…{message[-MAX_PROBLEM_LENGTH // 2 :]}"
    return f"{cause.json_path[:MAX_PROBLEM_LENGTH]}: {message}"


def _seconds_left() -> float:
    left: float = getattr(_budget, "ends", math.inf) - time.thread_time()
    if left <= 0:
        raise TooSlow
    return left


@cache
def _bounded(dialect: Any) -> Any:
    def evolve(validator: Any, **changes: Any) -> Any:
        _seconds_left()
        return attrs.evolve(validator, **changes)

    bounded: Any = validators.extend(dialect, {"uniqueItems": _unique_items})
    # Every step into a subschema comes through here. The stock method would leave this class at a `$schema`.
    bounded.evolve = evolve
    return bounded


def _unique_items(validator: Any, wanted: bool, instance: Any, schema: Any) -> Iterator[ValidationError]:
    # The stock check compares every pair.
    if wanted and isinstance(instance, list):
        seen = set()
        for item in instance:
            _seconds_left()
            seen.add(jsontext.canonical([item], jsontext.dumps([item])))
        if len(seen) < len(instance):
            yield ValidationError("has items that are not unique")


@lru_cache(maxsize=4096)
def _compile(pattern: str) -> Any:
    with suppress(re2.error):
        return re2.compile(pattern, _quiet)
    # RE2 cannot look ahead, and common schemas do: Zod's email address is one.
    if math.prod(int(count) or 1 for count in regex.findall(r"(?<!\\[pPux])\{(\d+)", pattern)) > MAX_REPEATS:
        raise ValueError("The pattern repeats too much.")
    return regex.compile(pattern, regex.ASCII if "\\p{" not in pattern.lower() else 0)


def _search(pattern: str, text: str) -> Any:
    compiled = _compile(pattern)
    seconds = min(_seconds_left(), MAX_PATTERN_SECONDS)
    if isinstance(compiled, regex.Pattern):
        return compiled.search(text, timeout=seconds, concurrent=True)
    return compiled.search(text.encode(errors="replace"))


# jsonschema has no setting for its pattern engine, and five keywords use it.
for _module in (_keywords, _legacy_keywords, _utils):
    _module.re = SimpleNamespace(search=_search)  # type: ignore[attr-defined]
