"""Keeps a list's size, and the memory and reading that build it, independent of what its rows hold.

A list names its long columns, such as `result` or `record__arguments`, fetches a page of `short_only(rows, columns)`,
and hands that page to `fill_in`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

from django.contrib.admin.utils import get_fields_from_path
from django.db.models import Func, IntegerField, Model, QuerySet, TextField

LISTED_BYTES = 16 << 10
EXCERPT_CHARACTERS = 200


@dataclass(frozen=True)
class Cut:
    """What a list says of a value that it leaves out."""

    bytes: int
    excerpt: str


def stored_bytes(column: Any) -> Func:
    """PostgreSQL knows a text's size without reading it."""
    return Func(column, function="octet_length", output_field=IntegerField())


def fitting(sizes: Iterable[int], limit: int) -> int:
    """How many of the first fit within the limit together. One always does."""
    count = total = 0
    for size in sizes:
        total += size
        if count and total > limit:
            break
        count += 1
    return count


def short_only(rows: QuerySet[Any], columns: Sequence[str]) -> QuerySet[Any]:
    model: Any = rows.model
    for column in columns:
        rows = rows.defer(column).annotate(**_annotations(model, column))
    return rows


def fill_in(page: Iterable[Model], columns: Sequence[str]) -> None:
    """A value past LISTED_BYTES becomes None, and `cuts_of` its row names it. Such a row must not be saved."""
    for row in page:
        for column in columns:
            *relations, name = column.split("__")
            owner = reduce(getattr, relations, row)
            value, size, excerpt = (getattr(row, alias) for alias in _aliases(column))
            setattr(owner, name, value)
            if excerpt is not None:
                vars(owner).setdefault("_cuts", {})[name] = Cut(size, excerpt)


def cut_if_listed(row: Model, column: str, size: int) -> None:
    """For a text that is shown at a greater `size` than it is stored."""
    if size > LISTED_BYTES and hasattr(row, _aliases(column)[0]):
        vars(row).setdefault("_cuts", {})[column] = Cut(size, getattr(row, column)[:EXCERPT_CHARACTERS])
        setattr(row, column, None)


def cuts_of(row: Model) -> dict[str, Cut]:
    return getattr(row, "_cuts", {})


def start_of(row: Model, column: str) -> str:
    """A text column of a listed row: whole if it is short, and otherwise its excerpt."""
    return cut.excerpt if (cut := cuts_of(row).get(column)) else getattr(row, column)


def _aliases(column: str) -> list[str]:
    return [f"listed_{column.replace('__', '_')}_{part}" for part in ("value", "size", "excerpt")]


@cache
def _annotations(model: Any, column: str) -> dict[str, Func]:
    """The value if it is short, its size, and its start if it is long. As templates, which compile far faster."""
    field, it = get_fields_from_path(model, column)[-1], "%(expressions)s"
    size, start = f"octet_length({it})", f"left({it}, {EXCERPT_CHARACTERS})"
    if field.get_internal_type() == "JSONField":
        # jsonb cannot be measured or sliced unread, so what is long even when compressed is left at that.
        packed = f"pg_column_size({it})"
        size, start = f"CASE WHEN {packed} > {LISTED_BYTES} THEN {packed} ELSE octet_length({it}::text) END", "''"
    parts = [
        Func(column, template=f"CASE WHEN {size} <= {LISTED_BYTES} THEN {it} END", output_field=field),
        Func(column, template=size, output_field=IntegerField()),
        Func(column, template=f"CASE WHEN {size} > {LISTED_BYTES} THEN {start} END", output_field=TextField()),
    ]
    return dict(zip(_aliases(column), parts, strict=True))
