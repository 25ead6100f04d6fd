"""Answering holds in advance: for everyone with "Always allow", and for one user for a while."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from apps.agents import actions as bindings
from apps.agents.models import Agent
from apps.approvals import grants
from apps.approvals.models import Approval, Grant
from apps.audit.models import CallRecord, Change
from apps.core import loop
from apps.flow.trail import Conversation
from apps.gateway import snapshot, tasks
from apps.policies.grant_kinds import GrantKind
from apps.policies.models import Policy
from apps.servers.models import Tool
from apps.servers.signals import definition_changed


def approve(client, held, term):
    return client.post(f"/api/approval/{held.approval_id}/approve", {"for": term})


@pytest.fixture
def operator(world, make_user):
    """Has chosen Always allow for `pay`."""
    operator = make_user("olga", is_operator=True, is_approver=True)
    world.approve(world.call("pay", {"amount": 1}), operator, always_allow=True)
    return operator


def test_a_grant_lets_all_of_one_agents_users_run_one_tool_until_it_is_revoked(world, operator, make_user, api_as):
    assert not Policy.objects.exists()
    outcome = world.call(user_id=make_user(groups=[world.team]).pk)
    record = CallRecord.objects.get(pk=outcome.record_id)
    assert (record.status, record.effect, record.policy_id) == ("succeeded", "ALLOW", None)
    assert "always allowed by olga" in record.policy_text
    assert GrantKind.of_record(record.policy_id, record.policy_text) is GrantKind.LASTING

    other = Agent.objects.create(name="Other", code="other")
    other.groups.add(world.team)
    bindings.bind_server(other, world.server)
    assert world.call(agent_id=other.pk).status == "pending_approval"

    (grant,) = api_as(operator).get("/api/grant").json()["items"]
    assert (grant["agentId"], grant["toolName"], grant["grantedBy"]) == (world.agent.pk, "pay", "olga")
    assert api_as(world.user).delete(f"/api/grant/{grant['id']}").status_code == 403
    assert api_as(operator).delete(f"/api/grant/{grant['id']}").status_code == 204
    assert world.call().status == "pending_approval"


@pytest.mark.parametrize(("effect", "status"), [("DENY", "denied"), ("APPROVAL", "pending_approval")])
def test_a_grant_gives_way_to_the_lowest_rule(world, upstream, operator, effect, status):
    world.rule(effect, "*", condition="args.amount > 100")
    assert world.call("pay", {"amount": 101}).status == status
    assert world.call("pay", {"amount": 100}).status == "succeeded"
    assert upstream.arguments == [{"amount": 100}]


@pytest.mark.parametrize("term", ["always", "1h"])
def test_a_grant_answers_no_hold_for_a_doubt_a_repeat_or_a_change(world, make_user, api_as, term):
    root = make_user(is_superuser=True)
    world.approve(world.call("pay", {"amount": 1}), root, term=term)
    ran = CallRecord.objects.get(pk=world.call().record_id)
    repeated = world.call(already_ran=frozenset({ran.fingerprint}), key_id=world.make_key()[0].pk)
    CallRecord.objects.filter(pk=ran.pk).update(status="unknown")
    doubtful = world.call()
    Tool.objects.update(state="changed")
    changed = world.call("pay", {"amount": 7})
    causes = [Approval.objects.get(pk=held.approval_id).cause for held in (repeated, doubtful, changed)]
    assert causes == ["repeat", "in_doubt", "changed"]
    Tool.objects.update(state="active")
    assert [approve(api_as(root), held, "8h").status_code for held in (repeated, doubtful, changed)] == [403] * 3


def test_only_an_operator_makes_a_grant_and_only_where_the_default_asked(world, make_user):
    with pytest.raises(PermissionDenied):
        world.approve(world.call(), always_allow=True)
    world.rule("APPROVAL")
    with pytest.raises(PermissionDenied):
        world.approve(world.call("pay", {"amount": 6}), make_user(is_superuser=True), always_allow=True)
    assert not Grant.objects.exists()
    assert set(Approval.objects.values_list("status", flat=True)) == {"pending"}


def test_a_personal_grant_covers_one_user_and_tool_until_they_revoke_it(world, make_user, api_as):
    world.add_tool("refund")
    world.rule("APPROVAL")
    own, colleague, held = api_as(world.user), make_user(groups=[world.team]), world.call("pay", {"amount": 1})
    assert own.get(f"/api/approval/{held.approval_id}").json()["grantableFor"] == ["1h", "8h"]
    staff = api_as(make_user(is_operator=True))
    before = loop.run(snapshot.current())
    assert approve(own, held, "1h").json()["status"] == "approved"

    record = CallRecord.objects.get(pk=world.call().record_id)
    (grant,) = own.get("/api/grant").json()["items"]
    assert (record.status, record.effect, record.policy_id) == ("succeeded", "ALLOW", None)
    assert record.policy_text.startswith(f"Grant {grant['id']}: allowed until")
    assert GrantKind.of_record(record.policy_id, record.policy_text) is GrantKind.PERSONAL
    assert {world.call(user_id=colleague.pk).status, world.call("refund").status} == {"pending_approval"}
    asked = {"tool": "bank__pay", "arguments": {"amount": 2}, "username": "ada", "agentId": world.agent.pk}
    explained = staff.post("/api/policy/explain", asked).json()
    assert (explained["effect"], explained["grant"]) == ("ALLOW", record.policy_text)

    assert api_as(colleague).get("/api/grant").json()["items"] == []
    assert api_as(colleague).delete(f"/api/grant/{grant['id']}").status_code == 404
    assert own.delete(f"/api/grant/{grant['id']}").status_code == 204
    assert world.call().status == "pending_approval"
    assert snapshot.last_read().tools is before.tools
    assert [change.actor_name for change in Change.objects.get_for_model(Grant)] == ["ada", "ada"]


def test_a_personal_grant_never_answers_what_its_user_could_not_approve_alone(world, api_as):
    own = api_as(world.user)
    approve(own, world.call(), "8h")
    stricter = [
        {"guardrail": True},
        {"approvals_needed": 2},
        {"approver_group": world.team},
        {"quota": {"max": 1, "window": "1h", "sum": "args.amount"}},
    ]
    for amount, fields in enumerate(stricter, 10):
        rule = world.rule("APPROVAL", **fields)
        held = world.call("pay", {"amount": amount})
        assert own.get(f"/api/approval/{held.approval_id}").json()["grantableFor"] == []
        assert approve(own, held, "1h").status_code == 403
        rule.delete()
    assert Approval.objects.pending().filter(sign_offs__given_at=None).distinct().count() == len(stricter)


def test_a_grant_that_cannot_be_had_approves_nothing(world, make_user, api_as):
    own, held = api_as(world.user), world.call()
    refused = approve(own, held, "conversation")
    assert (refused.status_code, "not part of a conversation" in refused.text) == (403, True)
    assert [approve(own, held, term).status_code for term in ("always", "2h", 1)] == [400] * 3
    assert approve(api_as(make_user(is_approver=True)), held, "1h").status_code == 403
    assert (Approval.objects.get().status, Grant.objects.exists()) == ("pending", False)


@pytest.mark.parametrize(
    ("body", "effect", "fields"),
    [
        ({"for": "1h"}, "APPROVAL", {"guardrail": True}),
        ({"for": "8h"}, "DENY", {}),
        ({"alwaysAllow": True}, "APPROVAL", {}),
    ],
)
def test_a_grant_that_a_newer_rule_would_make_useless_is_refused(world, api_as, make_user, body, effect, fields):
    root, address = api_as(make_user(is_superuser=True)), f"/api/approval/{world.call().approval_id}/approve"
    rule = world.rule(effect, condition='args.amount > 1 && "team" in user.groups', **fields)
    refused = root.post(address, body)
    assert (refused.status_code, "rules have changed" in refused.text) == (409, True)
    assert (Approval.objects.get().status, Grant.objects.exists()) == ("pending", False)
    Policy.objects.filter(pk=rule.pk).update(condition="args.amount > 100")
    assert root.post(address, body).status_code == 200


def test_a_guardrail_for_untrusted_trails_does_not_stop_a_grant_in_a_trusted_one(world):
    world.rule("DENY", guardrail=True, condition="trail.untrusted")
    turn = {"call_id": uuid4(), "session_id": uuid4(), "conversation": Conversation()}
    world.approve(world.call(**turn), term=grants.Term.HOUR)
    assert world.call(arguments={"amount": 6}, **turn | {"call_id": uuid4()}).status == "succeeded"


def test_a_grant_lets_no_call_run_unseen_that_a_rule_or_a_doubt_has_overtaken(world, upstream):
    turn = {"session_id": uuid4(), "turn_id": uuid4()}
    calls = [{"arguments": {"amount": amount}, "call_id": uuid4(), **turn} for amount in (1, 2, 60)]
    seen, _doubtful, guarded = (world.call(**call) for call in calls)
    world.rule("APPROVAL", guardrail=True, condition="args.amount > 50")
    world.approve(seen, term="1h")
    CallRecord.objects.filter(pk=world.call("pay", {"amount": 2}).record_id).update(status="unknown")
    assert [world.call(**call).status for call in calls] == ["succeeded", "denied", "pending_approval"]
    assert Approval.objects.pending().get().pk == guarded.approval_id


def test_the_longer_of_two_grants_stays_and_ends_on_time(world, monkeypatch):
    first, second, third = (world.call("pay", {"amount": amount}) for amount in (1, 2, 3))
    for held, term in [(first, "1h"), (second, "8h"), (third, "1h")]:
        world.approve(held, term=term)
    assert Grant.objects.get().approval_id == second.approval_id
    Grant.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    held = world.call()
    assert held.status == "pending_approval"
    tasks.sweep()
    assert not Grant.objects.exists()

    monkeypatch.setattr(grants, "MAX_GRANTS_OF_USER", 1)
    world.approve(world.call(session_id=uuid4()), term="conversation")
    world.approve(held, term="1h")
    assert Grant.objects.get().session_id is None


def test_personal_grants_end_with_the_tools_definition_and_the_users_access(world, operator):
    world.rule("APPROVAL")
    world.approve(world.call(), term="8h")
    definition_changed.send(None, server_id=world.server.pk, tool_ids=[world.pay.pk])
    assert Grant.objects.get().user is None
    world.approve(world.call("pay", {"amount": 6}), term="8h")
    world.user.is_active = False
    world.user.save()
    assert Grant.objects.get().user is None


def test_a_grant_approves_the_turns_other_calls_for_as_long_as_it_answers_them(world, upstream, api_as):
    world.rule("APPROVAL", guardrail=True, condition="args.amount > 100")
    turn = {"session_id": uuid4(), "turn_id": uuid4()}
    calls = {amount: {"arguments": {"amount": amount}, "call_id": uuid4(), **turn} for amount in (1, 2, 60, 200)}
    ids = [world.call(**call).approval_id for call in calls.values()]
    decided = api_as(world.user).post(
        "/api/approval/decide", {"ids": ids[:2], "decision": "approve", "for": "conversation"}
    )
    assert decided.json()["items"] == [{"id": pk, "status": "approved", "error": None} for pk in ids[:2]]
    assert Approval.objects.pending().get().pk == ids[3]

    world.rule("APPROVAL", guardrail=True, condition="args.amount > 50")
    assert [world.call(**call).status for call in calls.values()] == [
        "succeeded",
        "succeeded",
        "denied",
        "pending_approval",
    ]
    assert world.call(session_id=turn["session_id"]).status == "succeeded"
    assert world.call(session_id=uuid4()).status == "pending_approval"


def test_people_revoke_their_grants_on_their_page_and_operators_see_them_in_the_admin(world, client, make_user):
    world.approve(world.call(), term="8h")
    revoke = f"/me/grants/{Grant.objects.get().pk}/revoke"
    client.force_login(make_user(is_operator=True))
    assert revoke not in client.post(revoke, follow=True).text
    assert "pay" in client.get("/admin/approvals/grant/?q=ada").text
    client.force_login(world.user)
    assert revoke in client.get("/me").text
    assert "The grant is revoked" in client.post(revoke, follow=True).text
    assert world.call("pay", {"amount": 6}).status == "pending_approval"
