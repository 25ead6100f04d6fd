import pytest

from apps.servers import drift
from apps.servers.definitions import Definition
from apps.servers.models import McpServer, Tool
from tests.agents.support import make_server, tool

TEXT = {"type": "string"}
SEND = {
    "type": "object",
    "properties": {
        "recipients": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Person"}}, {"type": "null"}]},
        "subject": TEXT,
        "headers": {"type": "object"},
    },
    "$defs": {"Person": {"type": "object", "properties": {"email": TEXT, "deputy": {"$ref": "#/$defs/Person"}}}},
}
FLOW = {"targets": ["recipients.email"], "vouchedBy": "person", "trustedFields": ["id"]}


@pytest.fixture
def url(db):
    make_server("mail", "send", transport_type=1, command="", endpoint="https://mail.example/mcp").tools.update(
        input_schema=SEND
    )
    return f"/api/tool/{tool('mail__send').pk}"


def apply(api, flow, **more):
    server = {"name": "mail", "transport": "sse", "endpoint": "https://mail.example/mcp", "enabled": False}
    servers = {"mail": server | {"tools": {"send": {"flow": flow, **more}}}}
    return api.post("/api/configuration/apply", {"configuration": {"version": 1, "servers": servers}})


def accept_a_change(api, url, schema=SEND):
    proposed = {"description": "Now more.", "input_schema": schema, "output_schema": None, "annotations": {}}
    Tool.objects.filter(name="send").update(state="changed", proposed=proposed)
    return api.post(f"{url}/accept").json()


def test_flow_is_written_whole_and_bad_forms_are_refused(api, url):
    assert api.get(url).json()["flow"] is None
    for flow in (FLOW, {"targets": []}, {"targets": ["headers.x.y", "recipients.deputy.deputy.email", "*"]}, None):
        assert api.patch(url, {"flow": flow}).json()["flow"] == flow
    for wrong in ("to", [], {"target": []}, {"targets": "to"}, {"vouchedBy": "me"}, {"trustedFields": ["a[].b"]}):
        assert list(api.patch(url, {"flow": wrong}).json()) == ["flow"]


@pytest.mark.parametrize(
    ("target", "advice"),
    [
        ("recipient.email", "Did you mean recipients.email?"),
        ("email", "Did you mean recipients.email?"),
        ("subject.text", "Did you mean subject?"),
        ("to", "Use one of: subject, headers, recipients.email"),
    ],
)
def test_a_target_that_the_tool_cannot_have_is_refused_with_the_likely_name(api, url, target, advice):
    assert advice in api.patch(url, {"flow": {"targets": [target]}}).json()["flow"][0]
    refused = apply(api, {"targets": [target]})
    assert (refused.status_code, advice in refused.text, "flow" in refused.text) == (400, True, True)


def test_a_file_sets_flow_and_an_export_gives_it_back(api, url):
    assert apply(api, FLOW).status_code == 200
    assert tool("mail__send").flow == FLOW
    assert api.get("/api/configuration").json()["servers"]["mail"]["tools"] == {"send": {"flow": FLOW}}
    assert apply(api, FLOW).json()["changes"] == []
    apply(api, None)
    assert tool("mail__send").flow is None


def test_only_saving_its_flow_confirms_a_changed_tool(api, url):
    assert accept_a_change(api, url)["flowIsStale"] is False
    apply(api, FLOW)
    assert accept_a_change(api, url)["flowIsStale"] is True
    assert "needs confirming" in apply(api, FLOW, labels=["mail"]).text
    assert api.put(url, api.get(url).json() | {"readOnly": True}).json()["flowIsStale"] is True
    assert [each["name"] for each in api.get("/api/tool?flowIsStale=true").json()["items"]] == ["send"]
    assert api.patch(url, {"flow": FLOW}).json()["flowIsStale"] is False

    accept_a_change(api, url, {"properties": {"to": TEXT}})
    assert api.patch(url, {"enabled": False}).status_code == apply(api, FLOW).status_code == 200
    assert api.patch(url, {"flow": FLOW}).status_code == 400
    apply(api, {"targets": ["to"]})
    assert tool("mail__send").flow_in_force.is_guarded


@pytest.mark.parametrize(("target", "guarded"), [("recipients", True), ("recipient", False)])
def test_targets_that_a_file_gave_before_any_discovery_are_checked_by_the_first(api, target, guarded):
    assert apply(api, {"targets": [target]}).status_code == 200
    server = McpServer.objects.get(code="mail")
    drift.reconcile(server, {"send": Definition("", SEND, None, {})}, drift.View(server, None, leads=True))
    assert tool("mail__send").flow_in_force.is_guarded is guarded
