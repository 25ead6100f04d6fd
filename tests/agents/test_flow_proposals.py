import json

import pytest

from apps.audit.models import CallRecord
from apps.core.results import text_result
from apps.servers.definitions import Definition
from apps.servers.flow_proposals import propose
from apps.servers.models import Tool
from tests.agents.support import make_server, tool

TEXT = {"type": "string"}


def record(*required, **optional):
    return {"type": "object", "properties": dict.fromkeys(required, TEXT) | optional, "required": list(required)}


def listing(items):
    return {"type": "array", "items": items}


def proposed(name, schema, *, output=None, read_only=False, **hints):
    return propose(name, Definition("", schema, output, hints), read_only=read_only).flow


@pytest.mark.parametrize(
    ("name", "schema", "flow"),
    [
        ("sendMail", record("to", "emailBody", cc=listing(record("address"))), {"targets": ["to", "cc.address"]}),
        ("post", record("channel_name", "text", to={"enum": ["all"]}), {"targets": ["channel_name"]}),
        ("open_pull", record("repo", "head", "title", label=TEXT), {"targets": ["repo", "head"]}),
        ("ship", record("order_id", country_code=TEXT), {"targets": ["order_id"]}),
        ("delete_rows", record("table"), {"targets": ["table"], "vouchedBy": "nobody"}),
        ("book_desk", record("floor", "start_time"), {"targets": ["floor"], "vouchedBy": "person"}),
        ("change_login", record("new_password"), {"targets": ["new_password"], "vouchedBy": "person"}),
        ("deploy", record("host", "command"), {"vouchedBy": "nobody"}),
        ("get_page", record("url"), {"targets": ["url"]}),
        ("get_or_create", record("folder"), {"targets": ["folder"]}),
        ("list_files", record("folder"), None),
        ("frobnicate", record("widget"), None),
        ("save", {"type": "object"}, None),
    ],
)
def test_targets_are_proposed_only_where_the_definition_shows_them(name, schema, flow):
    assert proposed(name, schema) == flow


@pytest.mark.parametrize(
    "argument",
    [{"pageURLs": listing(TEXT)}, {"where": TEXT | {"format": "uri"}}, {"source": {"description": "The URL to read."}}],
)
def test_a_read_only_tool_has_only_its_addresses_as_targets(argument):
    assert proposed("read", record("user_id", **argument), read_only=True) == {"targets": list(argument)}


def test_a_servers_hints_never_make_a_tool_guarded_or_trusted():
    assert proposed("wipe", record("path"), readOnlyHint=True, openWorldHint=False) is None
    assert proposed("send", record("url", "to"), readOnlyHint=True) == {"targets": ["url", "to"]}
    assert proposed("send", record("to"), destructiveHint=True)["vouchedBy"] == "person"


def test_only_the_systems_own_ids_are_proposed_as_trusted():
    mail = record("id", "threadId", "subject", "name", "sender_id", author=record("id"), headers=record("message_id"))
    output = record(result=listing(mail))
    assert proposed("inbox", {}, output=output, read_only=True) == {"trustedFields": ["id", "threadId"]}


def test_a_schema_that_contains_itself_has_an_end():
    endless = {"properties": {f"n{number}": {"$ref": "#"} for number in range(50)} | {"to": TEXT}}
    assert proposed("send", endless)["targets"][0] == "to"


def test_recorded_results_give_their_shape_but_no_key_that_may_be_data(api):
    server = make_server("crm", "list_deals", "get_file", "get_note")
    server.tools.filter(name="get_file").update(input_schema=record("path"))
    deals = {"deals": [{"id": 7, "title": "Secret plan"}], "falcon": {"id": 1}, "bob@example.org": 1, "id_4711": 2}
    for name, text in [*((each.name, json.dumps(deals)) for each in server.tools.all()), ("get_note", "Prose.")]:
        result, tool_id = json.dumps(text_result(text)), tool(f"crm__{name}").pk
        CallRecord.objects.create(status="succeeded", tool_id=tool_id, tool_name=name, result=result)
    answer = api.get(f"/api/mcp-server/{server.pk}/flow-proposals")
    found = {each["name"]: each for each in answer.json()}
    assert found["list_deals"]["resultFields"] == ["deals.id", "deals.title"]
    assert [each["flow"] for each in found.values()] == [None, None, {"trustedFields": ["deals.id"]}]
    assert not [secret for secret in ("Secret", "falcon", "bob", "4711") if secret in answer.text]
    assert not Tool.objects.filter(server=server, flow__isnull=False).exists()


def test_a_result_that_is_nested_too_deeply_to_read_gives_no_shape(api):
    server = make_server("crm", "list_deals")
    result = '{"structuredContent":' + '{"id":' * 100 + "1" + "}" * 101
    CallRecord.objects.create(status="succeeded", tool_id=server.tools.get().pk, tool_name="list_deals", result=result)
    assert api.get(f"/api/mcp-server/{server.pk}/flow-proposals").json()[0]["resultFields"] == []
