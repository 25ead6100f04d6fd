import json
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db.models import F

from apps.agents import actions as bindings
from apps.agents.models import Agent
from apps.audit.models import CallRecord
from apps.flow.trail import Conversation
from apps.policies import logged_calls, quota_ledger
from apps.policies.models import Charge, Ledger, Policy
from tests.gateway.upstream import text_result
from tests.locks import waiting_for_a_lock

DAY = {"max": 5000, "window": "24h", "sum": "args.amount"}


def limit(world, effect="DENY", tool_name="pay", **fields):
    quota = DAY | fields.pop("quota", {})
    return world.rule(effect, tool_name, quota=quota, guardrail=True, **fields)


def pay(world, *amounts, **context):
    return [world.call("pay", {"amount": amount}, **context).status for amount in amounts]


@pytest.fixture(autouse=True)
def payments_run(world):
    world.rule("ALLOW", agent=world.agent)


def test_a_total_reaches_its_maximum_exactly_and_the_refusal_says_what_is_left(world):
    rule = limit(world)
    assert pay(world, 4999.7, 4999, 0.1) == ["succeeded", "denied", "succeeded"]
    assert "a quota of 5,000 in 24h, of which 0.2 is left" in world.call("pay", {"amount": 0.21}).reason
    assert pay(world, 0.2, 0, 0.01, 1e300) == ["succeeded", "succeeded", "denied", "denied"]
    assert (quota_ledger.left(rule), world.offered()) == (0, ["look", "pay"])


def test_an_amount_that_is_missing_negative_or_no_number_matches(world):
    world.pay.input_schema = {"type": "object"}
    world.pay.save()
    limit(world)
    outcomes = [world.call("pay", given) for given in ({}, *({"amount": each} for each in (-1, "5", True, None, [5])))]
    assert {(each.status, "missing, negative or not a number" in each.reason) for each in outcomes} == {
        ("denied", True)
    }


def test_running_and_unknown_calls_count_and_failed_ones_do_not(world, upstream):
    rule = limit(world)
    upstream.behaviour["pay"] = text_result("No funds.", isError=True)
    assert (pay(world, 4000, 4001), quota_ledger.left(rule)) == (["failed"] * 2, 5000)
    upstream.hold()
    running = world.begin("pay", {"amount": 3000}, call_id=uuid4())
    upstream.wait_for_call(3)
    assert pay(world, 2001) == ["denied"]
    running.cancel()
    assert (world.statuses[2], quota_ledger.left(rule)) == ("unknown", 2000)


def test_parallel_calls_cannot_pass_together(world, upstream):
    limit(world)
    calls = [world.begin("pay", {"amount": 700, "n": n}) for n in range(30)]
    assert sorted(call.outcome().status for call in calls) == ["denied"] * 23 + ["succeeded"] * 7
    assert len(upstream.ledger) == 7


def test_a_start_waits_for_another_processs_charge_and_is_then_judged_again(world, connect):
    rule, other = limit(world), connect()
    share = {"policy_id": rule.pk, "account": 0, "span": "P1D", "call_id": str(uuid4()), "amount": 4999}
    other.execute("SELECT quota_charge(%s)", [json.dumps([[share]])])
    call = world.begin("pay", {"amount": 4999})
    waiting_for_a_lock(call.task)
    other.commit()
    assert (call.outcome().status, world.statuses) == ("denied", ["denied"])


def test_totals_are_kept_apart_by_user_or_agent_and_count_only_what_the_condition_picks(world, make_user):
    bob, seller = make_user("bob", groups=[world.team]), Agent.objects.create(name="Seller", code="seller")
    seller.groups.add(world.team)
    bindings.bind_server(seller, world.server)
    by_user = limit(world, quota={"per": "user"}, condition="args.amount > 10")
    assert pay(world, 5000, 10, 11) + pay(world, 300, user_id=bob.pk) == ["succeeded"] * 2 + ["denied", "succeeded"]
    assert [(total.name, total.left) for total in quota_ledger.totals(by_user)] == [("ada", 0), ("bob", 4700)]
    limit(world, tool_name="lo*", quota={"max": 1, "sum": None, "per": "agent"})
    looks = [world.call("look", **who).status for who in ({}, {"user_id": bob.pk}, {"agent_id": seller.pk})]
    assert looks == ["succeeded", "denied", "succeeded"]


def test_a_charge_leaves_the_total_with_its_window_and_a_refused_key_can_then_be_used(world):
    rule, key = limit(world), uuid4()
    assert pay(world, 3000, 1500) + pay(world, 1000, call_id=key) == ["succeeded", "succeeded", "denied"]
    Charge.objects.filter(amount=3000).update(at=F("at") - timedelta(hours=26))
    assert (pay(world, 1000, call_id=key), quota_ledger.left(rule)) == (["succeeded"], 2500)
    quota_ledger.forget_old_charges()
    assert (Charge.objects.count(), quota_ledger.left(rule)) == (2, 2500)
    rule.delete()
    quota_ledger.forget_old_charges()
    assert not Charge.objects.exists()


def test_a_total_does_not_depend_on_the_age_of_its_rule(world):
    pay(world, 999, 4000)
    CallRecord.objects.filter(arguments__contains="999").update(created_at=F("created_at") - timedelta(hours=25))
    rule = limit(world)
    assert (quota_ledger.left(rule), pay(world, 1001)) == (1000, ["denied"])
    rule.enabled = False
    rule.save()
    pay(world, 500)
    rule.enabled, rule.quota = True, DAY | {"window": "2d", "max": 6000}
    rule.save()
    assert quota_ledger.left(rule) == 501
    # As after a crash between saving the rule and counting, and after retention.
    Ledger.objects.all().delete()
    CallRecord.objects.update(arguments="")
    assert pay(world, 502, 501) == ["denied", "succeeded"]


def test_a_new_total_shows_an_operator_only_their_own_earlier_arguments(world, make_user):
    operator, auditor = make_user(is_operator=True, groups=[world.team]), make_user(is_operator=True, is_auditor=True)
    world.call("pay", {"amount": 7, "token": "abc"})
    world.call("pay", {"amount": 100, "token": "abc"}, user_id=operator.pk)
    probe = {"condition": 'args.token.startsWith("a")'}
    rules = [
        limit(world, author=operator, **probe),
        limit(world, author=auditor, **probe),
        limit(world, author=operator),
    ]
    assert [quota_ledger.left(rule) for rule in rules] == [4900, 4893, 4900]
    pay(world, 20)
    rules[2].quota = DAY | {"window": "2d"}
    rules[2].save()
    assert quota_ledger.left(rules[2]) == 4880


def test_a_quota_counts_a_logged_call_by_its_trail_and_in_a_session_whatever_that_was(world):
    world.add_tool("browse", read_only=True, labels=["web"])
    condition = "has(trail.labels) && 'web' in trail.labels && args.amount < 1000"
    live = limit(world, condition=condition)
    pay(world, 1)
    world.call("browse", {})
    pay(world, 20, 4000)
    pay(world, 300, 2000, session_id=uuid4(), conversation=Conversation())
    assert [quota_ledger.left(rule) for rule in (live, limit(world, condition=condition))] == [4980, 4680]


def test_a_call_past_an_approval_quota_is_held_and_counts_once_it_runs(world):
    asking, ceiling = limit(world, "APPROVAL"), limit(world, quota={"max": 9000})
    first, second = (world.call("pay", {"amount": amount}) for amount in (6000, 7000))
    assert (first.status, quota_ledger.left(ceiling)) == ("pending_approval", 9000)
    world.approve(first)
    world.approve(second)
    assert pay(world, 6000, 7000, 1) == ["succeeded", "denied", "pending_approval"]
    assert (quota_ledger.left(asking), quota_ledger.left(ceiling)) == (0, 3000)


def test_rest_makes_a_quota_a_guardrail_and_shows_what_is_left(world, api_as, make_user):
    api, rule = api_as(make_user(is_superuser=True)), {"toolName": "pay", "effect": "DENY", "quota": DAY}
    pay(world, 1200.5)
    saved = api.post("/api/policy", rule).json()
    assert (saved["guardrail"], saved["quota"], saved["quotaLeft"]) == (True, DAY | {"per": "all"}, 3799.5)
    assert saved["quotaTotals"] == [{"name": "", "spent": 1200.5, "left": 3799.5}]
    call = {"agentId": world.agent.pk, "tool": "pay", "arguments": {"amount": 3800}}
    explained = api.post("/api/policy/explain", call).json()
    use = {"policyId": saved["id"], "max": 5000, "window": "24h", "spent": 1200.5, "left": 3799.5, "amount": 3800}
    assert (explained["fate"], explained["policyId"], explained["quotas"]) == ("denied", saved["id"], [use])

    mistakes = {
        "max": [{"max": -1}, {"max": "5000"}, {"max": True}, {"max": 1e16}],
        "window": [{"window": "1 day"}, {"window": "0h"}, {"window": "367d"}, {"window": None}],
        "per": [{"per": "team"}, {"per": ["user"]}],
        "sum": [{"sum": 5}, {"total": "args.amount"}],
        "cannot read the trail": [{"sum": "size(trail.labels)"}],
    }
    for says, changes in mistakes.items():
        for change in changes:
            assert says in api.post("/api/policy", rule | {"quota": DAY | change}).json()["quota"][0]
    assert "must deny or ask" in api.post("/api/policy", rule | {"effect": "ALLOW"}).json()["quota"][0]
    assert Policy.objects.filter(quota__isnull=False).count() == 1


def test_a_call_that_fails_while_its_quota_is_counted_again_waits_for_nothing(world, upstream, monkeypatch):
    rule, read = limit(world), logged_calls.arguments_of
    upstream.behaviour["pay"] = text_result("No funds.", isError=True)
    upstream.hold()
    running, ended = world.begin("pay", {"amount": 3000}, call_id=uuid4()), []
    upstream.wait_for_call(1)

    def fail_meanwhile(call):
        upstream.release()
        waiting_for_a_lock(running.task)
        ended.append(running.task.done())
        return read(call)

    monkeypatch.setattr(logged_calls, "arguments_of", fail_meanwhile)
    rule.quota = DAY | {"window": "2d"}
    rule.save()
    assert (ended, world.statuses, quota_ledger.left(rule)) == ([True], ["failed"], 5000)
