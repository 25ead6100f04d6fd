"""Model instances from plain SQL, for reads that every request makes. The ORM's `raw` is slower than its `get`."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Model

M = TypeVar("M", bound=Model)


class Columns(Generic[M]):
    """All of a model's columns. `sql` lists them for a SELECT, and `instance` reads them back."""

    def __init__(self, model: type[M]) -> None:
        self._model = model
        self._fields: Sequence[Any] = model._meta.concrete_fields
        self._converted = [index for index, field in enumerate(self._fields) if hasattr(field, "from_db_value")]
        self.names = [field.attname for field in self._fields]
        self.sql = ", ".join(f'{model._meta.db_table}."{field.column}"' for field in self._fields)

    def instance(self, row: Sequence[Any]) -> M:
        values = list(row)
        for index in self._converted:
            values[index] = self._fields[index].from_db_value(values[index], None, connection)
        return self._model.from_db(DEFAULT_DB_ALIAS, self.names, values)


def instances(row: Sequence[Any], *tables: Columns[Any]) -> list[Any]:
    """One for each table of a join, in the order of the SELECT. None where an outer join found no row."""
    found, start = [], 0
    for table in tables:
        values = row[start : (start := start + len(table.names))]
        found.append(table.instance(values) if any(value is not None for value in values) else None)
    return found
