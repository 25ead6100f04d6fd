"""Queries that every turn makes. Writing their SQL and planning it would each cost more than running them."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import Any, Generic, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Expression, Field, Lookup, Model, QuerySet
from django.db.models.query import get_related_populators

M = TypeVar("M", bound=Model)


def rows(sql: str, params: Mapping[str, Any] | Sequence[Any] = ()) -> list[tuple[Any, ...]]:
    """Run SQL on the ORM's connection, in its transaction, as a prepared statement."""
    connection.validate_no_broken_transaction()
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        return cursor.execute(sql, params, prepare=True).fetchall()


class Param(Expression):
    """A value that a `Query` is given each time it runs."""

    def __init__(self, name: str) -> None:
        super().__init__(Field())
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


class Among(Lookup):
    """Like `__in`, for a `Param` that is a list."""

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        (column, _), (values, params) = compiler.compile(self.lhs), compiler.compile(self.rhs)
        return f"{column} = ANY({values})", params


class Query(Generic[M]):
    """A queryset that becomes SQL once. Whatever varies must be a `Param`, and the time must be `Now()`."""

    def __init__(self, build: Callable[[], QuerySet[M]]) -> None:
        self._build = build

    def __call__(self, **values: Any) -> list[M]:
        sql, params, read = self._compiled
        return read(rows(sql, [values[param.name] if isinstance(param, Param) else param for param in params]))

    @cached_property
    def _compiled(self) -> tuple[str, Sequence[Any], Callable[[list[Any]], list[M]]]:
        queryset = self._build()
        compiler: Any = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, params = compiler.as_sql()
        assert not any(isinstance(param, date) for param in params), "This time would never move."
        columns = [column for column, *_ in compiler.select]
        converters = compiler.get_converters(columns)
        names = [columns[index].target.attname for index in compiler.klass_info["select_fields"]]
        # The stubs describe a later Django.
        relations = get_related_populators(compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS)  # type: ignore[call-arg]

        def instance(row: Sequence[Any]) -> M:
            found = queryset.model.from_db(DEFAULT_DB_ALIAS, names, row[: len(names)])
            for relation in relations:
                relation.populate(row, found)
            return found

        return sql, params, lambda fetched: [instance(row) for row in compiler.apply_converters(fetched, converters)]
