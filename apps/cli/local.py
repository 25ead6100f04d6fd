"""For commands that work on the database rather than over HTTP. Django is imported only when one of them runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from apps.cli.terminal import fail
from apps.launcher.errors import LaunchError
from apps.launcher.importing import collector_paused
from apps.launcher.ownership import servers_running
from config.home import Home, HomeError


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (LaunchError, HomeError) as error:
        fail(str(error))
    except OSError as error:
        if not error.strerror or isinstance(error, BrokenPipeError):
            raise
        fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.")


def existing_home() -> Home:
    home = Home.current()
    if not (os.environ.get("DATABASE_URL") or (home.path / "postgres").exists()):
        fail(f"{home.path} holds no installation: run `interlock up` first, or set INTERLOCK_HOME or DATABASE_URL.")
    return home


@contextmanager
def django_ready(*, may_be_new: bool = False) -> Iterator[str | None]:
    """Set Django up on this installation's database. Yields the address of its `interlock up`, if that is running."""
    import django
    from django.db import ProgrammingError, connection, connections

    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    with plain_errors():
        home = Home.current() if may_be_new else existing_home()
        with servers_running(home) as serving:
            with collector_paused():
                django.setup()
            try:
                # Not through the pool, which would wait out its timeout and then hide the cause.
                parameters: dict[str, Any] = {"connect_timeout": 10, **connection.get_connection_params()}
                psycopg.connect(**parameters).close()
            except psycopg.OperationalError as error:
                fail(f"Cannot reach the database: {str(error).splitlines()[0]}")
            try:
                yield serving
            except ProgrammingError:
                # Only on a failure, so that backups and verification still work before an upgrade.
                from apps.launcher.checks import pending_migrations

                if not pending_migrations():
                    raise
                fail("This database is empty or from an earlier version. Start Interlock once, then try again.")
            finally:
                connections.close_all()
                connection.close_pool()  # type: ignore[attr-defined]
