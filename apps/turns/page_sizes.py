"""Messages and events exist to return payloads, so their pages are bounded in bytes."""

from collections.abc import Iterable
from typing import TypeVar

from django.db.models import Model, QuerySet

from apps.core.db import excerpts

M = TypeVar("M", bound=Model)

PAGE_BYTES = 16 << 20
MAX_PAGE_ROWS = 20_000


def fitting(sizes: Iterable[int]) -> int:
    """How many of the first fit one page. One always does."""
    return excerpts.fitting(sizes, PAGE_BYTES)


def first_page(rows: QuerySet[M], column: str) -> tuple[list[M], bool]:
    """The rows that fit, and whether more follow. The others are not read."""
    sizes = list(rows.values_list(excerpts.stored_bytes(column), flat=True)[: MAX_PAGE_ROWS + 1])
    count = fitting(sizes[:MAX_PAGE_ROWS])
    return list(rows[:count]), count < len(sizes)
