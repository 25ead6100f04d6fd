"""Schemathesis sends generated requests, valid and not, to every route that the schema describes."""

import os
from itertools import count

import pytest
import schemathesis
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from hypothesis import HealthCheck, Phase, given, settings, strategies
from rest_framework.test import APIClient
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from apps.accounts.actions import issue_key
from apps.accounts.models import Key
from apps.core.signals import starting

EXAMPLES = int(os.environ.get("API_EXAMPLES", "4"))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# These wait for a worker, never end, or would connect to whatever address was generated.
LEFT_OUT = r"/test-connection$|/events$|^/api/chat$|/search$"


def test_the_schema_builds_without_a_warning(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", f"--file={tmp_path / 'schema.yaml'}")
    assert "/api/session/{id}/turn" in (tmp_path / "schema.yaml").read_text()


def test_an_unknown_route_answers_in_json(client):
    assert "no final slash" in client.get("/api/agent/").json()["detail"]


def seed(api):
    """One row of each resource, so that requests get past 404."""
    starting.send(None)

    def first(resource):
        return api.get(f"/api/{resource}").json()["items"][-1]["id"]

    agent = first("agent")
    for resource, body in {
        "group": {"name": "Group"},
        "user": {"username": "other"},
        "key": {"name": "Other"},
        "model": {"name": "Model", "provider": "anthropic", "model": "m", "apiKey": "k"},
        "mcp-server": {"name": "Off", "transportType": 2, "endpoint": "http://127.0.0.1:1/mcp", "enabled": False},
        "knowledge-base": {"name": "Base"},
        "session": {"agentId": agent},
        "automation": {"name": "Nightly", "agentId": agent, "message": "Go.", "cron": "@daily", "webhook": True},
    }.items():
        assert api.post(f"/api/{resource}", body).status_code == 201, resource
    assert api.post(f"/api/workspace/{first('workspace')}/run-sample").status_code < 300
    session = first("session")
    api.post(f"/api/session/{session}/turn", {"message": "Hi"})
    payment = {"tool": "pay_supplier", "arguments": {"order_id": "PO-1001", "amount": 5000}}
    assert api.post(f"/api/agent/{agent}/call", payment).json()["status"] == "pending_approval"


def problems_of(operation, token, ids):
    problems, numbers = [], count()

    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(strategies.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]))
    def send(case):
        if ids and (number := next(numbers)) % 4 < 3:
            case.path_parameters["id"] = ids[number % len(ids)]
        try:
            case.call_and_validate(headers={"Authorization": f"Bearer {token}"}, checks=CHECKS)
        except FailureGroup as failure:
            problems.append(f"{operation.label}: {failure.message[:1500]}")

    send()
    return problems[:1]


@pytest.mark.timeout(100 * EXAMPLES)
def test_no_request_gets_a_500_or_a_reply_that_the_schema_does_not_describe(transactional_db, make_user):
    # With ids that no generated request will hit.
    admin = make_user(id=987_654_321, is_superuser=True)
    token = issue_key(Key(id=admin.pk, name="Fuzzing", user=admin))
    api = APIClient(HTTP_AUTHORIZATION=f"Bearer {token}")
    seed(api)
    described = schemathesis.openapi.from_wsgi("/api/schema?format=json", get_wsgi_application())
    operations = [found.ok() for found in described.exclude(path_regex=LEFT_OUT).get_all_operations()]
    problems = []
    for operation in sorted(operations, key=lambda operation: operation.method.lower() == "delete"):
        resource, has_id, _ = operation.path.partition("/{id}")
        rows = api.get(resource).json().get("items", []) if has_id else []
        problems += problems_of(operation, token, [row["id"] for row in rows if row["id"] != admin.pk])
    assert len(operations) > 100
    assert not problems, "\n".join(problems)
