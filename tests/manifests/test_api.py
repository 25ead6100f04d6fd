"""Applying over HTTP, as an operator."""

from uuid import uuid4

import psycopg
import pytest
import yaml
from auditlog.models import LogEntry
from django.db import connection

from apps.core.counters import HourlyCap
from apps.manifests.exporter import export
from apps.policies.models import Policy
from apps.servers.models import McpServer
from apps.skills.actions import synchronise
from tests.manifests.test_applying import COMPANY, SECRETS, apply

LEDGER = {"name": "Ledger", "transport": "sse", "endpoint": "http://${HOST}/sse", "enabled": False}
BAN = {"toolName": "delete_*", "effect": "DENY", "guardrail": True, "reason": "Nothing is deleted."}


@pytest.fixture
def post(api):
    def post(sections, **body):
        return api.post("/api/configuration/apply", {"configuration": {"version": 1, **sections}, **body})

    return post


def test_it_acts_as_the_keys_user_with_the_clients_variables(post, operator, monkeypatch):
    monkeypatch.setenv("HOST", "127.0.0.1:2")
    sections = {"servers": {"ledger": LEDGER}, "rules": {"ban": BAN}}
    refused = post(sections)
    assert (refused.status_code, refused.json()["problems"][0]["place"]) == (400, ["servers", "ledger", "endpoint"])

    rehearsed = post(sections, variables={"HOST": "127.0.0.1:1"}, dryRun=True).json()
    assert not Policy.objects.exists()
    assert post(sections, variables={"HOST": "127.0.0.1:1"}).json() == rehearsed
    assert McpServer.objects.get(code="ledger").endpoint == "http://127.0.0.1:1/sse"
    rule = Policy.objects.get()
    assert rule.author == LogEntry.objects.get_for_object(rule).get().actor == operator


def test_what_only_a_superuser_may_change_can_be_listed_but_not_changed(api, post, workspace, make_task_type):
    synchronise()
    make_task_type(["echo"])
    apply(COMPANY)
    before, stored = export(), api.get("/api/configuration").json()
    assert stored == yaml.safe_load(before)
    assert post(stored, variables=SECRETS, prune=True).json()["changes"] == []

    files, space = stored["servers"]["files"], stored["workspaces"][workspace.name]
    for sections, prune in [
        ({"groups": ["new"]}, False),
        ({"servers": {"files": files | {"enabled": True}}}, False),
        ({"servers": {"sh": {"name": "Shell", "transport": "stdio", "command": "never-started"}}}, False),
        ({"workspaces": {"New": {"path": "/nowhere"}}}, False),
        ({"workspaces": {workspace.name: space | {"groups": ["finance"]}}}, False),
        ({"workspaces": {workspace.name: space | {"taskTypes": {}}}}, True),
        ({"workspaces": {}}, True),
        ({"rules": {"no-deleting": BAN | {"enabled": False}}}, False),
        ({"rules": {"renamed": BAN}}, False),
        ({"rules": {}}, True),
    ]:
        refused = post(sections, prune=prune)
        assert (refused.status_code, "superuser" in refused.json()["problems"][0]["message"]) == (403, True), sections
    assert export() == before


def test_it_does_not_wait_for_ever_behind_another_apply(post, monkeypatch):
    monkeypatch.setattr("apps.manifests.api.LOCK_WAIT_SECONDS", 0.01)
    with psycopg.connect(**connection.get_connection_params()) as other:
        other.execute("SELECT pg_advisory_xact_lock(hashtext('interlock apply'))")
        assert post({"rules": {"ban": BAN}}).status_code == 409
    assert post({"rules": {"ban": BAN}}).status_code == 200


def test_an_operator_cannot_try_secrets_without_end(post, monkeypatch):
    monkeypatch.setattr("apps.manifests.api.APPLIES", HourlyCap(uuid4().hex, 2))
    replies = [post({}, dryRun=True) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert "2 times an hour" in replies[2].json()["detail"]
