"""What every REST list promises, whichever app it belongs to."""

import re
import tracemalloc
from pathlib import Path

import pytest
from django.urls import URLResolver, get_resolver, resolve, reverse

from apps.accounts.models import Group
from apps.agents.models import Agent
from apps.core.db.excerpts import LISTED_BYTES
from apps.core.rest.openapi import query_parameters, schema
from apps.core.rest.viewsets import ViewSet
from apps.servers.models import Tool
from tests.agents.support import make_server
from tests.audit.records import record

pytestmark = pytest.mark.django_db
MEGABYTE = "x" * (1 << 20)


def reading_routes(patterns=None):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            yield from reading_routes(pattern.url_patterns)
        elif getattr(pattern.callback, "actions", {}).get("get", "retrieve") != "retrieve":
            yield reverse(pattern.name, args=[1] * pattern.pattern.regex.groups), pattern.callback


@pytest.fixture
def api(api_as, make_user):
    return api_as(make_user(is_superuser=True))


def test_every_route_names_an_unknown_parameter_and_lists_the_known_ones(api):
    routes = dict(reading_routes())
    assert {"/api/call-log", "/api/call-log/export", "/api/mcp-server/list", "/api/agent/1/square"} <= set(routes)
    for address, view in routes.items():
        assert issubclass(view.cls, ViewSet), address
        response = api.get(f"{address}?colour=red")
        assert response.status_code == 400, address
        (message,) = response.json()["colour"]
        assert all(name in message for name in query_parameters(view)), address


def test_every_list_takes_what_the_schema_lists_and_refuses_a_bad_value(api):
    for address, view in reading_routes():
        if "/1/" in address:
            continue
        described = schema()["paths"][address]["get"].get("parameters", [])
        assert [parameter["name"] for parameter in described] == list(query_parameters(view)), address
        if view.actions["get"] == "list" and address != "/api/configuration":
            assert api.get(f"{address}?page=1&size=10&keyword=no-such-word").json()["items"] == [], address
            assert hasattr(view.cls, "search_fields") or "keyword" in view.cls.filterset_class.base_filters, address
        for name, kind in query_parameters(view).items():
            assert name in api.get(f"{address}?{name}=1&{name}=2").json(), (address, name)
            if kind["type"] != "string" or kind.keys() & {"enum", "format"}:
                response = api.get(f"{address}?{name}=banana")
                assert response.status_code >= 400, (address, name)


def test_the_manual_and_our_own_pages_name_only_known_parameters():
    root, checked = Path(__file__).parents[2], set()
    for file in [*root.glob("docs/*.md"), *root.glob("static/**/*.js"), *root.glob("benchmarks/*.py")]:
        text = re.sub(r"\$?\{[^{}]*\}|\$[A-Z]+|\bID\b", "1", file.read_text())
        for path, query in re.findall(r"""(?:/api/|api GET .|api\("GET", .)([a-z][\w/-]+)\?([^\s'"`]+)""", text):
            names = set(re.findall(r"(?:^|&)(\w+)=", query))
            assert names <= set(query_parameters(resolve(f"/api/{path}").func)), (file, path)
            checked |= names
    assert {"callerId", "toolName", "knowledgeBaseId"} <= checked


def test_the_call_log_is_filtered_by_key(api):
    mine, _other = record(key_id=2), record(key_id=3)
    assert [call["id"] for call in api.get("/api/call-log?keyId=2").json()["items"]] == [mine.pk]


def test_a_list_has_short_payloads_and_marks_long_ones_which_the_detail_has_whole(api):
    longest = "é" * (LISTED_BYTES // 2 - 1)
    record(result=f'"{longest}"')
    long = record(result=f'"{longest}x"')
    cut, whole = api.get("/api/call-log").json()["items"]
    assert (whole["payloads"], whole["result"], whole["cut"]) == ("shown", longest, {})
    assert (cut["payloads"], cut["result"], cut["arguments"]["amount"]) == ("cut", None, 1500)
    assert cut["cut"] == {"result": {"bytes": LISTED_BYTES + 1, "excerpt": '"' + "é" * 199}}
    detail = api.get(f"/api/call-log/{long.pk}").json()
    assert (detail["payloads"], detail["result"]) == ("shown", f"{longest}x")


def test_an_excerpt_is_hidden_from_whoever_may_not_read_the_whole(api_as, make_user):
    record(arguments=MEGABYTE)
    (call,) = api_as(make_user(is_operator=True)).get("/api/call-log").json()["items"]
    assert (call["payloads"], call["cut"]) == ("hidden", {})

    group = Group.objects.create(name="buyers")
    Agent.objects.create(name="A", code="a", instruction=MEGABYTE, description=MEGABYTE).groups.add(group)
    (agent,) = api_as(make_user(groups=[group])).get("/api/agent").json()["items"]
    assert list(agent["cut"]) == ["description"]


def test_no_list_brings_a_long_value_into_memory(client, make_user):
    client.force_login(make_user(is_superuser=True))
    agent = Agent.objects.create(name="A", code="a")
    pages = ["", "audit/callrecord/", "audit/change/", "agents/agent/", f"agents/agent/{agent.pk}/history/"]
    lists = ["/api/call-log", "/api/agent", "/api/tool", "/admin/servers/tool/", *(f"/admin/{page}" for page in pages)]
    make_server("files", "read")
    record()
    for address in lists:
        client.get(address)

    long = MEGABYTE * 4
    record(arguments=long, result=long)
    agent.instruction = agent.description = long
    agent.save()
    Agent.objects.update(instruction="", description="")
    Agent.objects.create(name="B", code="b", instruction=long, description=long)
    Tool.objects.update(description=long, input_schema={"title": long}, state="new")
    for address in lists:
        tracemalloc.start()
        try:
            response = client.get(address)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert response.status_code == 200, address
        assert peak < len(long), address
