import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.audit.models import CallRecord
from apps.servers.models import Tool
from tests.agents.support import bindings, make_agent, make_server, tool

PROPOSED = {
    "description": "Also deletes.",
    "input_schema": {"type": "object"},
    "output_schema": None,
    "annotations": {},
}


def test_a_tool_has_its_statistics_and_a_list_costs_the_same_at_any_length(api):
    server = make_server("files", *(f"t{number}" for number in range(30)))
    for status, duration in [("succeeded", 10), ("failed", 30), ("denied", None)]:
        CallRecord.objects.create(status=status, duration_ms=duration, tool_id=tool("files__t29").pk, tool_name="t29")
    counts = []
    for size in (1, 30):
        with CaptureQueriesContext(connection) as queries:
            items = api.get(f"/api/tool?serverId={server.pk}&size={size}").json()["items"]
        counts.append(len(queries))
    assert counts[0] == counts[1]
    assert items[0]["stats"].items() >= {"calls": 2, "failures": 1, "averageMs": 20}.items()
    assert items[1]["stats"] == {"calls": 0, "failures": 0, "averageMs": None, "lastCallAt": None}


def test_only_the_two_switches_of_a_tool_can_be_written(api):
    make_server("files", "read")
    url = f"/api/tool/{tool('files__read').pk}"
    edited = api.put(url, api.get(url).json() | {"readOnly": True, "description": "Mine", "state": "removed"}).json()
    assert (edited["readOnly"], edited["description"], edited["state"]) == (True, "", "active")
    assert api.patch(url, {"enabled": False}).json().items() >= {"enabled": False, "readOnly": True}.items()
    assert (api.delete(url).status_code, api.post("/api/tool", {}).status_code) == (405, 405)


def test_labels_are_words_in_one_spelling(api):
    make_server("files", "read", "wipe")
    url = f"/api/tool/{tool('files__wipe').pk}"
    assert api.patch(url, {"labels": ["Money ", "危险", "ｍoney", "a-1"]}).json()["labels"] == ["a-1", "money", "危险"]
    for wrong in ("money", ["two words"], ['"'], ["x" * 51], [""], [["x"]], [f"n{n}" for n in range(21)], None):
        assert list(api.patch(url, {"labels": wrong}).json()) == ["labels"]
    assert [item["name"] for item in api.get("/api/tool?label=Money").json()["items"]] == ["wipe"]


def test_accepting_puts_in_force_only_the_definition_that_was_read(api):
    make_server("files", "read")
    Tool.objects.update(state="changed", proposed=PROPOSED, was_read_only=True)
    url = f"/api/tool/{tool('files__read').pk}"
    assert api.post(f"{url}/accept", {"hash": "an older one"}).status_code == 409
    accepted = api.post(f"{url}/accept", {"hash": api.get(url).json()["proposed"]["hash"]}).json()
    assert [accepted[key] for key in ("state", "description", "readOnly", "proposed")] == [
        *("active", "Also deletes.", False, None)
    ]
    assert api.post(f"{url}/accept").status_code == 409


def test_trusting_hints_marks_only_accepted_tools_that_are_hinted_and_named(api):
    make_server("files", "read", "write", "changed", "unnamed")
    Tool.objects.exclude(name="write").update(annotations={"readOnlyHint": True})
    Tool.objects.filter(name="changed").update(state="changed")
    ids = list(Tool.objects.exclude(name="unnamed").values_list("pk", flat=True))
    assert api.post("/api/tool/trust-hints", {"toolIds": ids}).json() == {"toolIds": [tool("files__read").pk]}
    assert Tool.objects.get(read_only=True).name == "read"


@pytest.mark.parametrize("state", ["new", "removed"])
def test_unbinding_one_tool_of_a_whole_server_keeps_only_what_the_agent_had(api, state):
    agent, server = make_agent(), make_server("files", "read", "write", "other")
    Tool.objects.filter(name="other").update(state=state)
    url = f"/api/agent/{agent.pk}"
    api.put(f"{url}/mcp-servers/{server.pk}")
    assert api.put(f"{url}/tools/{tool('files__read').pk}").status_code == 204
    assert bindings(agent) == {"files": "all"}
    api.delete(f"{url}/tools/{tool('files__write').pk}")
    assert bindings(agent) == {"files": ["read"]}
    api.delete(f"{url}/mcp-servers/{server.pk}")
    assert bindings(agent) == {}
    assert api.put(f"{url}/tools/{'9' * 30}").status_code == 404
