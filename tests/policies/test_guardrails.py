from contextlib import nullcontext

import pytest
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError

from apps.agents.models import Agent
from apps.audit.models import CallRecord
from apps.core.db.change_tracking import acting_as
from apps.policies.models import Policy
from apps.servers.models import Tool
from tests.agents.support import make_agent, make_server, tool
from tests.served import served

BAN = {"toolName": "*", "effect": "DENY", "guardrail": True}
RULES = "/admin/policies/policy/"


@pytest.fixture
def other(make_user):
    return make_user("otto", is_operator=True)


@pytest.fixture
def admin(client, operator):
    client.force_login(operator)
    return client


@pytest.fixture
def theirs(other):
    """Makes a guardrail of another operator's."""
    defaults = {"tool_name": "*", "effect": "DENY", "guardrail": True, "author": other}
    return lambda **fields: Policy.objects.create(**defaults | fields)


def test_a_guardrail_stops_at_once_a_payment_that_the_agents_own_rule_allows(transactional_db, api, sample):
    def pay():
        call = {"tool": "pay_supplier", "arguments": {"order_id": "PO-1002", "amount": 860}}
        return api.post(f"/api/agent/{sample.pk}/call", call).json()["status"]

    def offered():
        return api.get(f"/api/agent/{sample.pk}/assembly").json()["toolCount"]

    ban = api.post("/api/policy", {"toolName": "*", "effect": "DENY"}).json()
    assert (ban["guardrail"], ban["authorId"], ban["authorName"]) == (False, None, None)
    assert (pay(), offered()) == ("succeeded", 1)
    # By one column alone, which must therefore be watched.
    Policy.objects.filter(pk=ban["id"]).update(guardrail=True)
    assert (pay(), offered()) == ("denied", 0)
    assert CallRecord.objects.latest("pk").policy_text == "DENY * for every agent (guardrail)"


def test_a_guardrail_cannot_allow(api):
    assert list(api.post("/api/policy", BAN | {"effect": "ALLOW"}).json()) == ["guardrail"]
    with pytest.raises(IntegrityError):
        Policy.objects.create(tool_name="*", effect="ALLOW", guardrail=True)


@pytest.mark.parametrize(
    ("entered", "guardrail"),
    [
        ({"effect": "DENY"}, True),
        ({"effect": "DENY", "allow_exceptions": "on", "guardrail": "on"}, False),
        ({"effect": "APPROVAL"}, False),
        ({"effect": "APPROVAL", "guardrail": "on"}, True),
        ({"effect": "ALLOW", "guardrail": "on"}, False),
    ],
)
def test_the_form_makes_a_denial_a_guardrail_unless_exceptions_are_allowed(admin, operator, entered, guardrail):
    assert admin.post(f"{RULES}add/", {"tool_name": "*", "enabled": "on"} | entered).status_code == 302
    policy = Policy.objects.get()
    assert (policy.guardrail, policy.author) == (guardrail, operator if guardrail else None)
    form = admin.get(f"{RULES}{policy.pk}/change/").context["adminform"].form
    assert form["allow_exceptions"].value() == (entered["effect"] == "DENY" and not guardrail)


def test_whoever_makes_a_rule_a_guardrail_is_its_author_while_it_stays_one(api, api_as, make_user, other):
    root = api_as(make_user(is_superuser=True))
    url = f"/api/policy/{api.post('/api/policy', BAN | {'guardrail': False}).json()['id']}"
    assert api_as(other).patch(url, {"guardrail": True}).json()["authorName"] == "otto"
    assert root.patch(url, {"reason": "No.", "authorId": 1}).json()["authorId"] == other.pk
    assert api_as(other).put(url, {"toolName": "pay", "effect": "DENY"}).json()["guardrail"] is True
    assert api_as(other).patch(url, {"guardrail": False}).json()["authorId"] is None
    assert api.patch(url, {"guardrail": True}).json()["authorName"] == "olga"
    assert api.delete(url).status_code == 204


def test_another_operator_can_neither_change_nor_remove_a_guardrail_by_rest(api, theirs):
    url = f"/api/policy/{theirs().pk}"
    before = api.get(url).json()
    for change in ({"enabled": False}, {"guardrail": False}, {"agentId": make_agent().pk}, {"condition": "false"}):
        assert api.patch(url, change).status_code == 403
    refused = api.delete(url)
    assert refused.status_code == 403
    assert "only by otto or a superuser" in refused.json()["detail"]
    assert api.get(url).json() == before


def test_another_operator_can_neither_change_nor_remove_a_guardrail_in_the_admin(admin, theirs):
    ordinary, policy = Policy.objects.create(tool_name="pay", effect="DENY"), theirs()
    page = admin.get(f"{RULES}{policy.pk}/change/")
    assert b"only by otto or a superuser" in page.content
    assert b'name="_save"' not in page.content
    assert admin.post(f"{RULES}{policy.pk}/change/", {"tool_name": "x", "effect": "DENY"}).status_code == 403
    assert admin.post(f"{RULES}{policy.pk}/delete/", {"post": "yes"}).status_code == 403
    both = {"_selected_action": [ordinary.pk, policy.pk]}
    assert b"Nothing was changed" in admin.post(RULES, both | {"action": "disable"}, follow=True).content
    assert admin.post(RULES, both | {"action": "delete_selected", "post": "yes"}).status_code == 403
    assert Policy.objects.filter(enabled=True).count() == 2


def test_a_guardrail_does_not_go_with_an_agent_or_server_that_someone_else_deletes(
    transactional_db, api, api_as, admin, other, theirs
):
    agent, server = make_agent(), make_server("wiki", transport_type=2, command="", endpoint="http://127.0.0.1:1/")
    theirs(agent=agent)
    theirs(server=server)
    for url, page, pk in [("agent", "agents/agent", agent.pk), ("mcp-server", "servers/mcpserver", server.pk)]:
        assert api.delete(f"/api/{url}/{pk}").status_code == 403
        assert b"only by otto or a superuser" in admin.post(f"/admin/{page}/{pk}/delete/", {"post": "yes"}).content
        in_bulk = {"action": "delete_selected", "_selected_action": [pk], "post": "yes"}
        assert admin.post(f"/admin/{page}/", in_bulk).status_code == 403
        assert api_as(other).delete(f"/api/{url}/{pk}").status_code == 204
    assert not Policy.objects.exists()


def test_the_guardrail_of_a_deleted_author_stays_and_is_a_superusers(api, api_as, make_user, other, theirs):
    root, url = api_as(make_user(is_superuser=True)), f"/api/policy/{theirs().pk}"
    assert root.delete(f"/api/user/{other.pk}").status_code == 204
    assert "only by a superuser" in api.delete(url).json()["detail"]
    assert root.delete(url).status_code == 204


def test_a_copied_agent_has_the_guardrails_with_their_authors(api, other, theirs):
    agent = make_agent()
    theirs(agent=agent)
    theirs(agent=agent, author=None)
    copy = Agent.objects.get(pk=api.post(f"/api/agent/{agent.pk}/duplicate").json()["id"])
    assert list(copy.policies.order_by("pk").values_list("guardrail", "author")) == [(True, other.pk), (True, None)]


@pytest.mark.parametrize(
    ("condition", "status"),
    [
        ("agent.code == 'buyer'", 403),
        ("agent.code != 'trusted'", 403),
        ("agent.code.startsWith('buy')", 403),
        ("agent.code.matches('^b.*')", 403),
        ("agent.code == 'someone-else'", 200),
        ("args.role == 'buyer'", 200),
        ("agent.code == 'buyer' && args.amount > 5", 403),
        ("agent.code == 'trusted'", 200),
    ],
)
def test_renaming_an_agent_is_no_way_round_a_guardrail(api, api_as, other, theirs, condition, status):
    url = f"/api/agent/{make_agent('buyer').pk}"
    theirs(condition=condition)
    assert api.patch(url, {"name": "Another name"}).status_code == 200
    assert api.patch(url, {"code": "trusted"}).status_code == status
    assert api_as(other).patch(url, {"code": "trusted"}).status_code == 200


@pytest.mark.parametrize(
    ("condition", "labels", "status"),
    [
        ("'destructive' in tool.labels", [], 403),
        ("'destructive' in tool.labels", ["destructive", "slow"], 200),
        ("'destructive' in tool.labels && tool.readOnly", [], 403),
        ("'slow' in tool.labels", ["destructive", "slow"], 200),
        ("!('vetted' in tool.labels)", ["destructive", "VETTED"], 403),
        ("size(tool.labels) == 1", ["destructive", "slow"], 403),
        ("'destructive' in tool.labels && args.force", [], 403),
        ("'destructive' in tool.labels && size(args.labels) > 1", ["destructive", "slow"], 200),
        ("size(tool.labels) == 1 && args.force", ["destructive", "slow"], 403),
        ("tool.name == args.name", [], 200),
    ],
)
def test_labelling_is_no_way_round_a_guardrail(api, api_as, other, theirs, condition, labels, status):
    server = make_server("files", "wipe")
    server.tools.update(labels=["destructive"])
    url = f"/api/tool/{tool('files__wipe').pk}"
    theirs(condition=condition)
    theirs(condition="'destructive' in tool.labels", tool_name="read_*")
    theirs(condition="'destructive' in tool.labels", server=make_server("mail"))
    assert api.patch(url, {"enabled": False}).status_code == 200
    assert api.patch(url, {"labels": labels}).status_code == status
    assert api_as(other).patch(url, {"labels": labels}).status_code == 200


SENDS, TRUSTED = {"flow": {"targets": ["to"]}}, {"flow": {"trustedFields": ["*"]}}


@pytest.mark.parametrize(
    ("covered", "condition", "stored", "change", "is_refused"),
    [
        ("send", "'web' in trail.labels", {"labels": ["web"]}, {"labels": []}, True),
        ("send", "'web' in trail.labels && 'hr' in trail.labels", {"labels": ["web"]}, {"labels": []}, True),
        ("send", "'web' in trail.labels", {"labels": ["slow"]}, {"labels": ["web"]}, False),
        ("send", "!('vetted' in trail.labels || args.dry)", {}, {"labels": ["vetted"]}, True),
        ("send", "trail.labels.exists(l, l == 'web')", {"labels": ["web"]}, {"labels": []}, True),
        ("send", "'web' in tool.labels && trail.untrusted", {"labels": ["web"]}, {"labels": []}, False),
        ("send", "trail.untrusted", {}, TRUSTED, True),
        ("send", "trail.untrusted", TRUSTED | {"flow_is_stale": True}, {"flow_is_stale": False}, True),
        ("send", "trail.untrusted", TRUSTED, {"flow": {"trustedFields": ["id"]}}, False),
        ("send", "trail.untrusted == args.careful", TRUSTED, {"flow": None}, True),
        ("send", "!tool.guarded", {}, SENDS, False),
        ("*", "!tool.guarded", {}, SENDS, True),
        ("*", "!tool.guarded", {"state": "changed"}, SENDS, True),
        ("*", "!tool.guarded && trail.untrusted", {}, SENDS, True),
        ("*", "!tool.guarded && trail.untrusted", SENDS, {"flow": None}, False),
        ("*", "!tool.readOnly", {}, {"read_only": True}, True),
        ("*", "!tool.readOnly", {"state": "changed"}, {"was_read_only": True}, True),
        ("*", "!tool.readOnly && tool.name != 'fetch'", {}, {"read_only": True}, False),
        ("*", "!tool.readOnly && args.force", {}, {"read_only": True}, True),
        ("*", "!tool.readOnly && args.force", {"read_only": True}, {"read_only": False, "labels": ["slow"]}, False),
    ],
)
def test_no_change_of_a_tool_takes_calls_out_of_a_guardrail(
    operator, theirs, covered, condition, stored, change, is_refused
):
    make_server("web", "fetch").tools.update(**stored)
    theirs(tool_name=covered, condition=condition, server=make_server("mail") if covered == "send" else None)
    fetch = tool("web__fetch")
    vars(fetch).update(change)
    with acting_as(operator), pytest.raises(PermissionDenied, match="otto") if is_refused else nullcontext():
        fetch.save()


def test_no_route_marks_a_tool_read_only_past_a_guardrail(api, admin, theirs):
    tools = make_server("files", "wipe").tools
    tools.update(annotations={"readOnlyHint": True})
    theirs(condition="!tool.readOnly")
    pk = tools.get().pk
    answers = [
        api.patch(f"/api/tool/{pk}", {"readOnly": True}),
        api.post("/api/tool/trust-hints", {"toolIds": [pk]}),
        admin.post("/admin/servers/tool/", {"action": "mark_read_only", "_selected_action": [pk]}, follow=True),
    ]
    assert (answers[-1].status_code, "Nothing was changed." in answers[-1].text) == (200, True)
    tools.update(state="new")
    answers.append(api.post(f"/api/tool/{pk}/accept", {"readOnly": True}))
    assert all("only by otto or a superuser" in answer.text for answer in answers)
    assert api.post(f"/api/tool/{pk}/accept").json()["readOnly"] is False


def test_labelling_is_no_way_round_the_sum_of_a_quota(api, theirs):
    make_server("files", "wipe").tools.update(labels=["costly"])
    theirs(quota={"max": 10, "window": "1h", "sum": "'costly' in tool.labels ? 1 : 0"})
    url = f"/api/tool/{tool('files__wipe').pk}"
    assert [api.patch(url, {"labels": labels}).status_code for labels in ([], ["costly", "slow"])] == [403, 200]


def test_a_file_that_an_operator_applies_takes_no_tool_out_of_a_guardrail(api, sample, theirs):
    Tool.objects.filter(name="pay_supplier").update(labels=["money"])
    theirs(condition="'money' in tool.labels")
    refused = api.post("/api/configuration/apply", {"configuration": {"version": 1, "skills": {"pay_supplier": {}}}})
    assert (refused.status_code, "only by otto or a superuser" in refused.text) == (403, True)
    assert tool("pay_supplier").labels == ["money"]


def test_the_admin_takes_no_tool_out_of_a_guardrail_alone_or_in_bulk(admin, theirs):
    tools = make_server("files", "read", "wipe").tools
    tools.update(labels=["destructive"])
    theirs(tool_name="wipe", condition="'destructive' in tool.labels")
    page = f"/admin/servers/tool/{tool('files__wipe').pk}/change/"
    chosen = {"action": "label", "_selected_action": [each.pk for each in tools.all()]}
    for answer in (
        admin.post(page, served(admin.get(page)) | {"labels": ""}),
        admin.post("/admin/servers/tool/", chosen | {"add": "new", "remove": "destructive"}),
    ):
        assert "only by otto or a superuser" in answer.text
    assert tools.filter(labels=["destructive"]).count() == 2


def test_a_form_that_a_guardrail_refuses_says_why_and_keeps_what_was_typed(admin, other, theirs):
    agent, rule = make_agent("buyer"), theirs(guardrail=False, condition="agent.code == 'buyer'")
    pages = f"/admin/agents/agent/{agent.pk}/change/", f"{RULES}{rule.pk}/change/"
    agent_form, rule_form = (served(admin.get(page)) for page in pages)
    Policy.objects.update(guardrail=True)
    refused = admin.post(pages[0], agent_form | {"code": "trusted", "instruction": "Typed."})
    for answer in (refused, admin.post(pages[1], rule_form)):
        assert (answer.status_code, "only by otto or a superuser" in answer.text) == (403, True)
    assert Agent.objects.values_list("code", "instruction").get() == ("buyer", "")
    assert admin.post(pages[0], served(refused) | {"code": "buyer"}).status_code == 302
    assert Agent.objects.get().instruction == "Typed."


def test_the_reply_and_the_form_name_every_denial_that_a_rule_outranks(api, admin):
    agent, files = make_agent(), make_server("files", "write_file")

    def deny(name, **fields):
        return Policy.objects.create(tool_name=name, effect="DENY", **fields)

    fence = deny("*", agent=agent, condition="!args.path.startsWith('/data/')")
    outranked = [fence, deny("write_file", server=files), *(deny("write_*") for _ in range(11))]
    deny("*", guardrail=True)
    deny("*", enabled=False)
    deny("read_*")
    deny("write_file", agent=agent)
    deny("*", agent=make_agent("other"))
    deny("*", server=make_server("mail"))

    rule = {"agentId": agent.pk, "serverId": files.pk, "toolName": "write_file", "effect": "ALLOW"}
    allow = api.post("/api/policy", rule).json()
    assert allow["outranks"] == [{"id": denial.pk, "text": denial.text} for denial in outranked]
    assert api.get(f"/api/policy/{fence.pk}").json()["outrankedBy"] == [{"id": allow["id"], "text": allow["text"]}]
    entered = {"agent": agent.pk, "server": files.pk, "tool_name": "write_file", "effect": "APPROVAL", "enabled": "on"}
    page = admin.post(f"{RULES}add/", entered, follow=True).content.decode()
    assert all(f"rule {denial.pk}, “DENY" in page for denial in outranked)


def test_a_global_exact_rule_outranks_a_global_pattern_but_not_the_rule_that_it_replaces(api):
    denial = Policy.objects.create(tool_name="*", effect="DENY")
    rule = {"toolName": "pay", "effect": "ALLOW"}
    assert f"global denial: rule {denial.pk}" in api.post("/api/policy/review", rule).json()["warnings"][0]
    assert "denial" not in str(api.post("/api/policy/review", rule | {"id": denial.pk}).json()["warnings"])
    assert api.post("/api/policy", rule | {"effect": "APPROVAL", "guardrail": True}).json()["outranks"] == []
