"""Plain SQL on the ORM's connection, for the few statements that every request or turn makes."""

from collections.abc import Mapping, Sequence
from typing import Any

import psycopg
from django.db import connection


def rows(
    statement: str, params: Mapping[str, Any] | Sequence[Any] = (), *, prepare: bool = True
) -> list[tuple[Any, ...]]:
    """Inside the ORM's transaction, if it has one."""
    connection.validate_no_broken_transaction()
    connection.ensure_connection()
    # Django's own cursors never prepare, and planning these statements costs more than running them.
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        return cursor.execute(statement, params, prepare=prepare).fetchall()


def any_of(kind: str) -> str:
    """`ANY` of a list parameter. The subquery hides its length, or PostgreSQL would plan anew for each list."""
    return f"ANY ((SELECT %s::{kind}[])::{kind}[])"
