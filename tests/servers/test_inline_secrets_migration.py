"""Servers and their history as they were stored while only some forms counted as secrets."""

from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.admin.models import ADDITION, LogEntry
from django.db import connection

from apps.servers import inline_secrets
from apps.servers.models import McpServer

pytestmark = pytest.mark.django_db

migration = import_module("apps.servers.migrations.0005_hide_what_may_be_secret")


def stored(code, **fields):
    """`create` validates nothing, so it hides nothing."""
    return McpServer.objects.create(**{"name": code, "code": code, "transport_type": 3, "command": "npx"} | fields)


def tables():
    with connection.cursor() as cursor:
        names = ("servers_mcpserver", "auditlog_logentry", "django_admin_log")
        cursor.execute(" UNION ".join(f"SELECT t::text FROM {name} t" for name in names))
        return str(cursor.fetchall())


def test_stored_secrets_leave_servers_history_and_errors_and_each_address_stays_the_same(make_user):
    edited = stored("edited", args=["oracle-mcp", "scott/s3cretEarlier@db:1521/xe"])
    edited.args = ["oracle-mcp", "scott/s3cretLater@db:1521/xe", "--token", "[secret:token]", "--tenant", "s3cret7"]
    edited.inline_secrets, edited.description = {"token": "abc"}, "Its password was s3cretEarlier."
    edited.stderr_tail = "ORA-01017 for s3cretEarlier, then s3cretLater of s3cret7"
    edited.error = {"code": "process_exited", "message": edited.stderr_tail}
    edited.checks = [{"name": "handshake", "ok": False, "detail": edited.stderr_tail}]
    edited.save()
    deleted = stored("deleted", name="root:s3cretGone@db", args=["root:s3cretGone@tcp(db:3306)/app"])
    LogEntry.objects.log_actions(make_user().pk, [deleted], ADDITION)
    deleted.delete()
    stored("imported", description="It still needs the variable K (${A}, ${K:=s3cretDefault}, ${B-s3cret}).")
    stored("line", command="db scott/s3cretLine@db:1521/xe")
    stored("web", transport_type=2, command="", endpoint="https://example.com/s3cretPath/mcp")
    stored("long", transport_type=2, command="", endpoint="https://example.com/" + "s3cret1/" * 240)
    before = {server.code: repr(server.address) for server in McpServer.objects.all()}

    migration.hide_secrets(apps, None)

    assert "s3cret" not in tables()
    assert "scott/[secret:password]@db:1521/xe" in tables()
    assert {server.code: repr(server.address) for server in McpServer.objects.all()} == before
    edited.refresh_from_db()
    assert edited.error["message"] == "ORA-01017 for [redacted], then [redacted] of [redacted]"
    for server in McpServer.objects.exclude(transport_type=4):
        shown = server.shown_address
        server.full_clean()
        assert server.shown_address == shown


def test_a_later_form_of_marker_cannot_change_what_a_server_is_sent(monkeypatch):
    def lift(typed):
        return typed._replace(args=["-y", "{{secret pw}}"]), {"pw": "s3cret"}

    server = stored("later", args=["-y", "root:s3cret@db"])
    monkeypatch.setattr(inline_secrets, "lift", lift)
    migration._hide_in_server(server)
    assert (server.args, server.address.args) == (["-y", "[secret:text-3]"], ["-y", "root:s3cret@db"])


def test_text_that_now_reads_as_a_tag_is_still_sent():
    server = stored("tagged", args=["--format", "[plain]text"])
    migration.hide_secrets(apps, None)
    server.refresh_from_db()
    assert server.address.args == ["--format", "[plain]text"]
