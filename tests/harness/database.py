"""The database of the tests that run in this process."""

import pytest
from django.db import connection
from django.test import TransactionTestCase

# Django fills these after migrating, and no test changes them.
KEPT = {"django_content_type", "auth_permission"}


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """Each process has its own server. A database with a name of its own would be migrated from nothing."""


def delete_all_rows(test_case):
    """Between tests that commit. Django's own flush takes longer than most of them."""
    tables = set(connection.introspection.django_table_names(include_views=False)) - KEPT
    deletes = "".join(f"DELETE FROM {connection.ops.quote_name(table)};" for table in sorted(tables))
    with connection.cursor() as cursor:
        # One implicit transaction, in which neither foreign keys nor triggers are checked.
        cursor.execute(f"SET LOCAL session_replication_role = replica; {deletes}")


@pytest.fixture(scope="session", autouse=True)
def quick_flush():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", delete_all_rows)
        yield
