import json
from uuid import uuid4

import pytest
from mcp.shared.exceptions import MCPError

from apps.agents import actions as bindings
from apps.audit import endings
from apps.audit.models import CallRecord
from apps.knowledge.models import KnowledgeBase
from apps.servers.models import McpServer, Tool
from apps.skills.actions import synchronise
from tests.gateway.upstream import text_result
from tests.gateway.world import text_of

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def test_the_record_is_committed_before_the_tool_runs_and_joins_everything(world, upstream):
    rule, session_id = world.rule("ALLOW", condition="args.amount < 10"), uuid4()
    upstream.hold()
    running = world.begin(session_id=session_id, traceparent=f"00-{TRACE}-00f067aa0ba902b7-01")
    received = upstream.wait_for_call()
    assert world.statuses == ["started"]
    upstream.release()

    outcome, record = running.outcome(), CallRecord.objects.get()
    assert (outcome.status, text_of(outcome), outcome.record_id) == ("succeeded", "done", record.pk)
    assert (received.name, received.arguments) == ("pay", {"amount": 5})
    assert TRACE in received.meta["traceparent"]
    assert (record.caller_name, record.caller_groups, record.agent_code) == ("ada", ["team"], "buyer")
    assert (record.session_id, record.trace_id, record.server_code) == (session_id, TRACE, "bank")
    assert (record.tool_name, record.tool_hash, record.effect) == ("pay", "hash of pay", "ALLOW")
    assert (record.policy_id, record.policy_text) == (rule.pk, rule.text)
    assert (json.loads(record.arguments), json.loads(record.result)) == ({"amount": 5}, outcome.result)
    assert record.duration_ms == outcome.duration_ms is not None


def test_the_default_runs_read_only_tools_and_holds_the_others(world, upstream):
    assert world.call("look", "").status == "succeeded"
    assert world.call("pay").status == "pending_approval"
    assert upstream.arguments == [{}]


def test_each_broken_link_of_the_chain_refuses_with_a_record_and_hides_the_tool(world, upstream):
    def refused(model, change, because):
        rows = type(model).objects.filter(pk=model.pk)
        before = rows.values(*change).get()
        rows.update(**change)
        outcome = world.call("look")
        assert (outcome.status, outcome.result["isError"]) == ("denied", True)
        assert because in CallRecord.objects.get(pk=outcome.record_id).reason
        assert "look" not in world.offered()
        rows.update(**before)
        assert "look" in world.offered()

    refused(world.user, {"is_active": False}, "deactivated")
    refused(world.agent, {"mcp_enabled": False}, "switched off")
    refused(world.server, {"enabled": False}, "server is disabled")
    refused(world.agent.server_bindings.get(), {"mode": "selected"}, "tool is not bound")
    refused(world.look, {"enabled": False}, "tool is disabled")
    refused(world.look, {"state": "new"}, "not accepted")
    refused(world.look, {"state": "removed"}, "no longer offers")
    refused(world.rule("DENY", "l*", enabled=False, reason="Not today."), {"enabled": True}, "Not today.")
    assert upstream.ledger == []


def test_a_rule_that_cannot_be_evaluated_lets_nothing_through(world, upstream):
    world.rule("ALLOW", "*")
    world.rule("DENY", "look", condition="args.amount > 1000")
    assert [world.call("look", given).status for given in ({"amount": "1500"}, {})] == ["denied", "denied"]
    assert world.call("look", {"amount": 5}).status == "succeeded"
    assert "look" in world.offered()


def test_bad_arguments_are_recorded_and_the_caller_learns_what_to_fix(world, upstream):
    world.rule("ALLOW")
    for text, told in [
        ('{"amount": ', "Expecting value"),
        ("[1]", "not an object"),
        ('{"amount": NaN}', "not a finite number"),
        ('{"amount": 1e999}', "not a finite number"),
        ('{"a":' * 5000, "nested more than"),
        ('{"amount": "secret"}', "$.amount: 'secret' is not of type 'number'"),
        ("", "'amount' is a required property"),
        ("\0\ud800", "Expecting value"),
        (json.dumps({"amount": 1, "note": "x" * 4_200_000}), "longer than"),
    ]:
        outcome = world.call("pay", text)
        assert outcome.status == "invalid"
        assert told in text_of(outcome)
        assert "secret" not in CallRecord.objects.get(pk=outcome.record_id).reason
    assert world.call("no__such\0tool\ud800" + "x" * 9000).status == "invalid"
    assert upstream.ledger == []


def test_a_tool_with_an_unusable_schema_is_refused_and_the_others_work(world):
    world.add_tool("odd", {"type": "object", "properties": {"amount": {"$ref": "#/nowhere"}}}, read_only=True)
    assert "schema is malformed" in world.call("odd").reason
    assert world.call("look").status == "succeeded"


def test_a_repeated_key_is_stored_as_the_value_that_runs(world, upstream):
    world.rule("ALLOW")
    world.call("pay", '{"amount": 1, "amount": 7, "id": 12345678901234567890}')
    assert CallRecord.objects.get().arguments == '{"amount":7,"id":12345678901234567890}'
    assert upstream.arguments == [{"amount": 7, "id": 12345678901234567890}]


def test_nul_in_arguments_and_result_is_kept(world, upstream):
    upstream.behaviour["look"] = text_result("a\0b")
    assert text_of(world.call("look", {"na\0me": "\0"})) == "a\0b"
    record = CallRecord.objects.get()
    assert (json.loads(record.arguments), text_of(json.loads(record.result))) == ({"na\0me": "\0"}, "a\0b")


def test_the_record_keeps_a_large_result_up_to_its_limit(world, upstream, monkeypatch):
    upstream.behaviour["look"] = text_result("x" * 5_000_000)
    world.call("look")
    assert len(text_of(json.loads(CallRecord.objects.get().result))) == 5_000_000

    monkeypatch.setattr(endings, "MAX_RESULT_LENGTH", 1000)
    outcome = world.call("look")
    kept = json.loads(CallRecord.objects.get(pk=outcome.record_id).result)
    assert len(text_of(outcome)) == 5_000_000
    assert "keeps only the start" in text_of(kept)
    assert kept["isError"] is False


def test_errors_are_failed_calls_and_never_show_the_servers_secret(world, upstream):
    async def refuse(context):
        raise MCPError(code=-32602, message="bad token hunter2-hunter2")

    world.server.auth_type, world.server.auth_config = 2, {"token": "hunter2-hunter2"}
    world.server.save()
    for behaviour in (refuse, text_result("bad token hunter2-hunter2", isError=True)):
        upstream.behaviour["look"] = behaviour
        outcome = world.call("look")
        record = CallRecord.objects.get(pk=outcome.record_id)
        assert (outcome.status, record.status) == ("failed", "failed")
        assert "bad token" in text_of(outcome)
        assert "hunter2" not in text_of(outcome) + record.result
        assert "bad token" not in record.reason


def test_skills_are_bound_one_by_one_and_ignore_the_mcp_switch(world):
    synchronise()
    bindings.set_skills(world.agent, Tool.objects.filter(name="math_add"))
    world.agent.mcp_enabled = False
    world.agent.save()
    assert world.offered() == ["math_add"]
    assert text_of(world.call("math_add", {"a": 2, "b": 3})) == "5"
    assert world.call("math_multiply", {"a": 2, "b": 3}).status == "denied"


def test_a_knowledge_base_brings_its_search_tool(world):
    server = McpServer.objects.create(name="Knowledge", code="knowledge", transport_type=4)
    Tool.objects.create(server=server, name="search_knowledge", wire_name="search_knowledge", read_only=True)
    assert "search_knowledge" not in world.offered()
    bindings.set_knowledge_bases(world.agent, [KnowledgeBase.objects.create(name="Handbook")])
    assert "search_knowledge" in world.offered()


@pytest.mark.parametrize("role", ["is_operator", "is_auditor"])
def test_an_agent_that_is_not_shared_serves_only_operators(world, make_user, role):
    outcome = world.call("look", user_id=make_user(**{role: True}).pk)
    assert outcome.status == ("succeeded" if role == "is_operator" else "denied")
