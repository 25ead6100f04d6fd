import json
from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from apps.approvals.models import Grant
from apps.audit.models import CallRecord
from apps.policies.models import Policy
from apps.servers.models import Tool
from apps.square import replay
from tests.agents.support import tool


@pytest.fixture
def log(sample):
    def record(amount, **fields):
        defaults = {
            "status": "succeeded",
            "effect": "ALLOW",
            "caller_id": 0,
            "caller_name": "ann",
            "agent_id": sample.pk,
            "agent_code": "sample",
            "server_id": tool("pay_supplier").server_id,
            "tool_name": "pay_supplier",
            "arguments": json.dumps({"order_id": "SECRET", "amount": amount}),
        }
        return CallRecord.objects.create(**defaults | fields)

    return record


@pytest.fixture
def auditor(api_as, make_user):
    return api_as(make_user(is_auditor=True))


def run(api, *add, **change):
    response = api.post("/api/policy/replay", {"add": add, **change})
    assert response.status_code == 200, response.content
    return response.json()


def denial(agent, condition=""):
    return {"agentId": agent.pk, "toolName": "pay_supplier", "effect": "DENY", "condition": condition}


def test_replay_lists_the_decisions_that_would_change_and_saves_nothing(auditor, sample, log):
    _, medium, large = log(100), log(600), log(5000)
    log(900, tool_name="math_add", read_only=True)
    log(900, agent_id=sample.pk + 99)
    log(900, status="denied", effect="")
    report = run(auditor, denial(sample, "args.amount > 500"))
    assert [report[key] for key in ("examined", "changed", "withheld", "complete")] == [5, 2, 0, True]
    assert [(s["callLogId"], s["before"]["effect"], s["after"]["effect"]) for s in report["samples"]] == [
        (large.pk, "APPROVAL", "DENY"),
        (medium.pk, "ALLOW", "DENY"),
    ]
    newest = report["samples"][0]
    assert newest["before"]["policyId"] == sample.policies.get(effect="APPROVAL").pk
    assert (newest["after"]["proposed"], newest["arguments"]["amount"]) == (True, 5000)
    assert not Policy.objects.filter(effect="DENY").exists()


def test_replay_removes_rules_and_starts_at_since(auditor, sample, log):
    log(1)
    log(2, created_at=timezone.now() - timedelta(days=9))
    remove = [sample.policies.get(effect="ALLOW").pk]
    assert run(auditor, remove=remove)["transitions"] == [{"before": "ALLOW", "after": "APPROVAL", "count": 2}]
    recent = run(auditor, remove=remove, since=timezone.now() - timedelta(days=1))
    assert (recent["examined"], recent["changed"]) == (1, 1)
    assert run(auditor)["changed"] == run(auditor, denial(sample) | {"enabled": False})["changed"] == 0


def test_replay_uses_the_groups_and_time_of_each_call(auditor, sample, log):
    night = timezone.now().replace(hour=3)
    wanted = log(1, caller_groups=["temps"], created_at=night)
    log(1, created_at=night)
    log(1, caller_groups=["temps"], created_at=night.replace(hour=12))
    report = run(auditor, denial(sample, "'temps' in user.groups && now.getHours() < 6"))
    assert [found["callLogId"] for found in report["samples"]] == [wanted.pk]


def test_an_operator_learns_nothing_about_other_peoples_arguments_even_from_counts(api, operator, sample, log):
    log(600)
    right, wrong = (run(api, denial(sample, f"args.order_id.startsWith('{guess}')")) for guess in "SX")
    assert right == wrong
    assert (right["examined"], right["changed"], right["withheld"]) == (0, 0, 1)
    # A saved rule would answer the same question through the "before" side.
    assert run(api, denial(sample))["samples"] == []
    own = log(700, caller_id=operator.pk)
    [found] = run(api, denial(sample, "args.amount > 500"))["samples"]
    assert (found["callLogId"], found["arguments"]["amount"]) == (own.pk, 700)


def test_an_operator_replays_everyones_calls_under_rules_that_read_no_arguments(api, sample, log):
    log(1, tool_name="math_add", read_only=True)
    report = run(api, {"toolName": "math_*", "effect": "DENY", "condition": "user.name == 'ann'"})
    assert report["changed"] == 1
    assert "SECRET" not in json.dumps(report)


def test_calls_whose_payloads_were_dropped_are_not_guessed_at(auditor, sample, log):
    log(600, arguments="", payloads_dropped=True)
    report = run(auditor, denial(sample, "args.amount > 500"))
    assert (report["changed"], report["withheld"]) == (0, 1)


def test_long_arguments_are_judged_whole_but_never_shown(auditor, sample, log):
    for amount in (100, 600):
        log(amount, arguments=json.dumps({"note": "x" * 20_000, "amount": amount}))
    report = run(auditor, denial(sample, "args.amount > 500"))
    assert (report["changed"], report["withheld"], report["samples"][0]["arguments"]) == (1, 0, None)


def test_samples_are_capped_and_a_replay_that_runs_out_of_time_says_so(auditor, sample, log, monkeypatch):
    for amount in range(3):
        log(amount)
    monkeypatch.setattr(replay, "MAX_SAMPLES", 2)
    report = run(auditor, denial(sample))
    assert (report["changed"], len(report["samples"])) == (3, 2)
    monkeypatch.setattr(replay, "MAX_SECONDS", -1)
    report = run(auditor, denial(sample))
    assert (report["complete"], report["examined"]) == (False, 0)


def test_a_bad_proposal_is_refused_by_field(api, api_as, make_user, sample):
    response = api.post("/api/policy/replay", {"add": [denial(sample, "amount > 1")]})
    assert response.status_code == 400
    assert "Did you mean args.amount" in json.dumps(response.json()["add"])
    for body in ({"remove": [10**9]}, {"since": "yesterday"}, {"add": {}}, {"add": [None]}, []):
        assert api.post("/api/policy/replay", body).status_code == 400
    assert api_as(make_user()).post("/api/policy/replay", {}).status_code == 403


def test_a_quota_is_replayed_in_order_with_the_calls_before_since_in_its_total(auditor, sample, log):
    def hours_ago(hours):
        return timezone.now() - timedelta(hours=hours)

    amounts = {40: 900, 20: 900, 10: 200, 9: 50, 8: 60, 7: 50}
    calls = {hours: log(amount, created_at=hours_ago(hours)) for hours, amount in amounts.items()}
    log(40, status="failed", created_at=hours_ago(6))
    limit = denial(sample) | {"quota": {"max": 1000, "window": "24h", "sum": "args.amount"}}
    report = run(auditor, limit, since=hours_ago(12))
    assert [found["callLogId"] for found in report["samples"]][1:] == [calls[8].pk, calls[10].pk]
    assert (report["examined"], report["changed"], report["samples"][0]["after"]["guarded"]) == (5, 3, True)


def test_allowing_more_uses_up_a_saved_quota_sooner(auditor, sample, log):
    Policy.objects.create(tool_name="pay_*", effect="DENY", quota={"max": 3000, "window": "1h", "sum": "args.amount"})
    log(2500, status="rejected", effect="APPROVAL")
    log(600)
    report = run(auditor, denial(sample) | {"effect": "ALLOW"}, remove=[sample.policies.get(effect="APPROVAL").pk])
    assert [(s["before"]["effect"], s["after"]["effect"]) for s in report["samples"]] == [
        ("ALLOW", "DENY"),
        ("APPROVAL", "ALLOW"),
    ]


def test_replay_counts_failing_conditions_and_changes_in_the_number_of_approvers(auditor, sample, log):
    log(5000)
    log(None)
    two = denial(sample, "args.amount > 4000") | {"effect": "APPROVAL", "approvalsNeeded": 2}
    report = run(auditor, two)
    assert (report["failed"], report["changed"]) == (1, 2)
    assert report["samples"][0]["after"]["approvers"] == [{"groupId": None, "count": 2}]
    never_reached = denial(sample, "args.amount > 4000") | {"quota": {"max": 9, "window": "1h"}}
    assert run(auditor, never_reached)["failed"] == 1


def test_replay_rebuilds_each_trail_from_the_log_with_todays_labels(auditor, sample, log):
    Tool.objects.filter(name="math_add").update(labels=["web"], flow={"trustedFields": ["*"]})
    start, session, calm = timezone.now().replace(minute=0) - timedelta(days=2), uuid4(), uuid4()

    def call(hours, name="pay_supplier", **fields):
        at = start + timedelta(hours=hours)
        return log(1, tool_id=tool(name).pk, tool_name=name, created_at=at, finished_at=at, **fields).pk

    def denied(condition, **change):
        report = run(auditor, denial(sample, condition), **change)
        return sorted(found["callLogId"] for found in report["samples"]), report["estimated"]

    for hours in (0.2, 0.5, 0.9):
        call(hours, "math_add", key_id=1)
    call(0, "math_add", session_id=session)
    call(0, "math_add", session_id=calm, status="denied")
    after_web = [call(0.3, key_id=1), call(12.8, key_id=1), call(20, session_id=session), call(21, session_id=session)]
    outside = [call(0.1, key_id=1), call(13, key_id=1), call(1, key_id=2), call(1, key_id=1, caller_id=9)]
    first = call(1, session_id=calm)
    assert denied("'web' in trail.labels") == (after_web, 3)
    assert denied("'web' in trail.labels", since=start + timedelta(hours=12)) == (after_web[1:], 2)
    assert denied("!trail.untrusted") == ([after_web[2], first], 3)
    assert denied("tool.guarded") == ([*after_web, *outside, first], 0)


def test_replay_leaves_held_what_flow_objected_to_and_says_that_it_checks_no_targets(auditor, sample, log):
    pay, guarded = tool("pay_supplier"), {"toolName": "*", "effect": "ALLOW", "condition": "tool.guarded"}
    sample.policies.all().delete()
    held = log(1, tool_id=pay.pk, status="rejected", effect="APPROVAL", objections='[{"fault": "link"}]')
    asked = log(1, tool_id=pay.pk, effect="APPROVAL")
    report = run(auditor, guarded)
    assert ([found["callLogId"] for found in report["samples"]], report["flowMayHold"]) == ([asked.pk], 1)
    saved = Policy.objects.create(tool_name="*", effect="ALLOW", condition="tool.guarded")
    assert run(auditor, guarded, remove=[saved.pk])["changed"] == 0
    oldest = run(auditor, denial(sample))["samples"][-1]
    assert (oldest["callLogId"], oldest["before"]["effect"], oldest["before"]["heldByFlow"]) == (
        held.pk,
        "APPROVAL",
        True,
    )


def test_replay_knows_which_holds_a_grant_answers(auditor, sample, log):
    pay = tool("pay_supplier")
    sample.policies.all().delete()
    Grant.objects.create(agent=sample, tool=pay, granted_by="ann", approval_id=1)
    lasting = log(1, tool_id=pay.pk)
    log(1, tool_id=pay.pk, policy_text="Grant 9: allowed for this conversation by ann, from approval 1")
    asking = denial(sample) | {"effect": "APPROVAL"}
    [found] = run(auditor, asking)["samples"]
    assert (found["callLogId"], found["before"]["granted"], found["after"]["effect"]) == (lasting.pk, True, "APPROVAL")
    assert run(auditor, asking | {"guardrail": True})["changed"] == 2
