from apps.accounts.models import Group
from apps.approvals.models import Grant
from apps.audit.models import CallRecord
from apps.pauses.models import Pause
from apps.policies.models import Policy
from apps.servers.models import Tool
from tests.agents.support import tool


def test_explain_replay_and_the_assembly_know_guardrails_and_several_groups(api, sample, operator):
    finance, security = (Group.objects.create(name=name) for name in ("finance", "security"))
    held = {"tool_name": "pay_supplier", "effect": "APPROVAL"}
    own = sample.policies.create(**held, condition="args.amount > 5000", approver_group=finance)
    call = {"agentId": sample.pk, "tool": "pay_supplier", "arguments": {"order_id": "PO-1001", "amount": 90000}}
    CallRecord.objects.create(
        effect="APPROVAL",
        caller_id=operator.pk,
        agent_id=sample.pk,
        tool_name="pay_supplier",
        arguments='{"amount": 90000}',
    )
    proposed = {"toolName": "pay_*", "effect": "APPROVAL", "approverGroupId": security.pk, "guardrail": True}
    [sample_call] = api.post("/api/policy/replay", {"add": [proposed]}).json()["samples"]
    assert sample_call["before"]["approverGroupIds"] == [finance.pk]
    assert sample_call["after"]["approverGroupIds"] == [finance.pk, security.pk]

    guardrail = api.post("/api/policy", proposed).json()["id"]
    answer = api.post("/api/policy/explain", call).json()
    assert (answer["approverGroupIds"], answer["guarded"]) == ([finance.pk, security.pk], True)
    assert (answer["policyId"], answer["beatenPolicyIds"]) == (guardrail, [])
    assert [(rule["policyId"], rule["rank"], rule["part"]) for rule in answer["rules"][:2]] == [
        (guardrail, "guardrail", "won"),
        (own.pk, "agent_exact", "won"),
    ]
    skills = api.get(f"/api/agent/{sample.pk}/assembly").json()["skills"]
    assert [entry["effects"] for entry in skills if entry["name"] == "pay_supplier"] == [["APPROVAL"]]


def test_the_assembly_names_each_denial_that_is_outranked(api, sample):
    fence = sample.policies.create(tool_name="*", effect="DENY", condition="has(args.path)")
    ban = Policy.objects.create(tool_name="math_*", effect="DENY")
    exception = Policy.objects.create(tool_name="math_add", effect="ALLOW")
    hints = api.get(f"/api/agent/{sample.pk}/assembly").json()["hints"]
    first, second = (hint["message"] for hint in hints if hint["code"] == "outranked_denial")
    assert fence.text in first
    assert all(f"#{rule.pk}" in first for rule in sample.policies.filter(tool_name="pay_supplier"))
    assert ban.text in second
    assert second.endswith(f": #{exception.pk}.")


def test_explain_and_the_assembly_say_when_a_grant_or_a_pause_decides(api, sample):
    def told():
        call = {"agentId": sample.pk, "tool": "pay_supplier", "arguments": {"order_id": "PO-1001", "amount": 5}}
        answer, assembly = (
            api.post("/api/policy/explain", call).json(),
            api.get(f"/api/agent/{sample.pk}/assembly").json(),
        )
        [pay] = [entry for entry in assembly["skills"] if entry["name"] == "pay_supplier"]
        assert pay["granted"] == bool(answer["grant"])
        return answer["fate"], answer["grant"], pay["effects"], [problem["code"] for problem in assembly["problems"]]

    sample.policies.all().delete()
    Tool.objects.update(flow=None)
    grant = Grant.objects.create(agent=sample, tool=tool("pay_supplier"), granted_by="olga", approval_id=1)
    assert told() == ("runs", f"Grant {grant.pk}: always allowed by olga, from approval 1", ["ALLOW"], [])
    Policy.objects.create(tool_name="*", effect="APPROVAL", guardrail=True)
    assert told() == ("held", None, ["APPROVAL"], [])
    Pause.objects.create(server=tool("pay_supplier").server, reason="Audit.")
    assert told() == ("denied", None, ["APPROVAL"], ["paused"])


def test_the_assembly_page_links_to_a_grant(client, operator, sample):
    sample.policies.all().delete()
    Grant.objects.create(agent=sample, tool=tool("pay_supplier"), granted_by="olga", approval_id=1)
    client.force_login(operator)
    assert "By a grant" in client.get(f"/admin/assembly/{sample.pk}").text
