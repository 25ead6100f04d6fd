"""What "Always allow" makes."""

import pytest
from django.core.exceptions import PermissionDenied

from apps.agents import actions as bindings
from apps.agents.models import Agent
from apps.approvals.models import Approval, Grant
from apps.audit.models import CallRecord
from apps.policies.models import Policy
from apps.servers.models import Tool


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


def test_a_grant_answers_no_hold_for_a_doubt_a_repeat_or_a_change(world, operator):
    ran = CallRecord.objects.get(pk=world.call().record_id)
    repeated = world.call(already_ran=frozenset({ran.fingerprint}), key_id=world.make_key()[0].pk)
    CallRecord.objects.filter(pk=ran.pk).update(status="unknown")
    doubtful = world.call()
    Tool.objects.update(state="changed")
    changed = world.call("pay", {"amount": 7})
    causes = [Approval.objects.get(pk=held.approval_id).cause for held in (repeated, doubtful, changed)]
    assert causes == ["repeat", "in_doubt", "changed"]


def test_only_an_operator_makes_a_grant_and_only_where_the_default_asked(world, make_user):
    with pytest.raises(PermissionDenied):
        world.approve(world.call(), always_allow=True)
    world.rule("APPROVAL")
    with pytest.raises(PermissionDenied):
        world.approve(world.call("pay", {"amount": 6}), make_user(is_superuser=True), always_allow=True)
    assert not Grant.objects.exists()
    assert set(Approval.objects.values_list("status", flat=True)) == {"pending"}
