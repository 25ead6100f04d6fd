"""JSON Schema validation that cannot reach the network or run for long, whatever the schema and the arguments."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import Any

import attrs
from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from apps.core import jsontext
from apps.core.cpu_budget import CpuBudget, TooSlow
from apps.core.schema_patterns import Errors, Keyword, budget, with_bounded_patterns

MAX_PROBLEMS = 5
MAX_PROBLEM_LENGTH = 300
# A schema that refers to itself has as many steps as its arguments have paths.
MAX_KEPT_STEPS = 1000

# The steps that checks have taken into subschemas: from which validator, to which subschema, and whether by `descend`.
# With the validator that a step led to is the one that it left, so that no other object gets its id.
Steps = dict[tuple[int, int, bool], tuple[Any, Any]]
_steps: ContextVar[Steps] = ContextVar("steps")


class UnusableSchema(Exception):
    """The schema is malformed, or refers to something outside itself."""


class Schema:
    def __init__(self, definition: Any) -> None:
        self.definition = definition
        self._validator: Any = None
        self._steps: Steps = {}

    def problems(self, arguments: Any, *, seconds: float) -> list[str]:
        """What is wrong with `arguments`. It raises `TooSlow` after `seconds` of processor time."""
        budget.set(CpuBudget(seconds))
        _steps.set(self._steps)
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


def _describe(error: ValidationError) -> str:
    cause = best_match([error])
    message = cause.message
    if len(message) > MAX_PROBLEM_LENGTH:
        # A message quotes the value first and says what is wrong with it last.
        message = f"{message[: MAX_PROBLEM_LENGTH // 2]}…{message[-MAX_PROBLEM_LENGTH // 2 :]}"
    return f"{cause.json_path[:MAX_PROBLEM_LENGTH]}: {message}"


@cache
def _bounded(dialect: Any) -> Any:
    keywords = with_bounded_patterns(dialect.VALIDATORS | {"type": _type(dialect), "uniqueItems": _unique_items})
    bounded: Any = validators.extend(dialect, keywords)
    # This must stay: at a `$schema` the stock method goes on with a stock class, whose keywords have no bounds.
    bounded.evolve = _evolve
    # And this for speed: the stock method prepares a subschema again for each value, which is most of its work.
    bounded.descend = _reusing_steps(bounded.descend)
    return bounded


def _evolve(validator: Any, **changes: Any) -> Any:
    budget.get().check()
    steps, key = _steps.get(), (id(validator), id(changes["schema"]), len(changes) > 1)
    if key in steps:
        return steps[key][0]
    made = attrs.evolve(validator, **changes)
    if len(steps) < MAX_KEPT_STEPS:
        steps[key] = made, validator
    return made


def _reusing_steps(stock: Callable[..., Errors]) -> Callable[..., Errors]:
    def descend(
        validator: Any, instance: Any, schema: Any, path: Any = None, schema_path: Any = None, resolver: Any = None
    ) -> Errors:
        if not (kept := _steps.get().get((id(validator), id(schema), True))):
            return stock(validator, instance, schema, path, schema_path, resolver)
        budget.get().check()
        # A problem names its place in the arguments, so `schema_path` is not needed.
        errors: Errors = kept[0].iter_errors(instance)
        return errors if path is None else _under(path, errors)

    return descend


def _under(path: str | int, errors: Errors) -> Errors:
    for error in errors:
        error.path.appendleft(path)
        yield error


def _type(dialect: Any) -> Keyword:
    stock = dialect.VALIDATORS["type"]

    def check(validator: Any, wanted: Any, instance: Any, schema: Any) -> Any:
        # The commonest keyword. The stock one makes a list and two generators to find nothing wrong.
        fits = isinstance(wanted, str) and validator.is_type(instance, wanted)
        return () if fits else stock(validator, wanted, instance, schema)

    return check


def _unique_items(validator: Any, wanted: bool, instance: Any, schema: Any) -> Errors:
    # The stock check compares every pair.
    if wanted and isinstance(instance, list):
        seen = set()
        for item in instance:
            budget.get().check()
            seen.add(jsontext.canonical(item))
        if len(seen) < len(instance):
            yield ValidationError("has items that are not unique")
