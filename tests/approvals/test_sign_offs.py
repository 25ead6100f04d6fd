"""Who must say yes."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from django.db import connection
from django.utils import timezone

from apps.accounts.models import Group, User
from apps.approvals import actions
from apps.approvals.models import Approval, SignOff
from apps.audit import chain
from apps.audit.actions import drop_payloads
from apps.audit.models import CallRecord
from apps.core.errors import Conflict
from apps.notifications.models import Delivery
from apps.servers.models import Tool

LARGE = {"amount": 90_000}


@pytest.fixture
def two_groups(world, make_user):
    """A member of finance, who approves above 5,000, and one of security, above 50,000."""
    members = []
    for name, limit in [("finance", 5000), ("security", 50_000)]:
        group = Group.objects.create(name=name)
        world.rule("APPROVAL", condition=f"args.amount > {limit}", approver_group=group)
        members.append(make_user(name[:3], groups=[group], email=f"{name}@example.com"))
    return members


def test_every_group_that_applies_must_approve(world, upstream, two_groups, api_as, settings):
    settings.EMAIL_HOST = "127.0.0.1"
    finance, security = map(api_as, two_groups)
    held = world.call("pay", LARGE)
    path = f"/api/approval/{held.approval_id}"
    assert sorted(Delivery.objects.values_list("email", flat=True)) == ["finance@example.com", "security@example.com"]

    halfway = finance.post(f"{path}/approve", {"comment": "Budgeted."}).json()
    assert (halfway["status"], halfway["canDecide"], halfway["approverGroupName"]) == ("pending", False, "security")
    assert [(part["groupName"], part["deciderName"], part["comment"]) for part in halfway["signOffs"]] == [
        ("finance", "fin", "Budgeted."),
        ("security", "", ""),
    ]
    assert finance.post(f"{path}/approve").status_code == 409
    assert [client.get("/api/approval/count").json()["pending"] for client in (finance, security)] == [0, 1]
    assert (world.call("pay", LARGE).status, upstream.ledger) == ("pending_approval", [])

    assert security.post(f"{path}/approve").json()["status"] == "approved"
    assert world.call("pay", LARGE).status == "succeeded"
    assert CallRecord.objects.get().approver_name == "fin, sec"
    assert not Delivery.objects.filter(status="pending")

    world.approve(world.call("pay", {"amount": 6000}), two_groups[0])
    assert world.call("pay", {"amount": 6000}).status == "succeeded"


def test_two_groups_that_approve_at_the_same_moment_release_the_call(world, two_groups):
    held = world.call("pay", LARGE)

    def approve(user):
        try:
            world.approve(held, user)
        finally:
            connection.close()

    with ThreadPoolExecutor() as threads:
        list(threads.map(approve, two_groups))
    assert world.call("pay", LARGE).status == "succeeded"


def test_any_party_can_still_say_no_after_its_yes(world, upstream, two_groups):
    held = world.call("pay", LARGE)
    world.approve(held, two_groups[0])
    actions.reject(Approval.objects.get(), user=two_groups[0])
    with pytest.raises(Conflict):
        world.approve(held, two_groups[1])
    assert (world.call("pay", LARGE).status, upstream.ledger) == ("rejected", [])


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda world, user: user.groups.clear(), id="left the group"),
        pytest.param(lambda world, user: User.objects.filter(pk=user.pk).update(is_active=False), id="deactivated"),
        pytest.param(lambda world, user: world.rule("APPROVAL", approver_group=world.team), id="a third group"),
    ],
)
def test_the_approvers_are_checked_again_when_the_call_comes_to_run(world, upstream, two_groups, change):
    held = world.call("pay", LARGE)
    for user in two_groups:
        world.approve(held, user)
    change(world, two_groups[0])
    assert (world.call("pay", LARGE).status, upstream.ledger) == ("denied", [])


def change_the_tool(world):
    Tool.objects.filter(name="pay").update(state="changed")


def leave_a_call_in_doubt(world):
    world.call()
    CallRecord.objects.update(status="unknown")
    world.upstream.ledger.clear()


@pytest.mark.parametrize("alarm", [change_the_tool, leave_a_call_in_doubt])
def test_a_requester_cannot_approve_their_own_changed_or_doubtful_call(world, upstream, make_user, api_as, alarm):
    world.rule("ALLOW")
    alarm(world)
    path, own = f"/api/approval/{world.call().approval_id}", api_as(world.user)
    assert [own.get(path).json()[name] for name in ("canDecide", "canReject")] == [False, True]
    refused = own.post(f"{path}/approve")
    assert (refused.status_code, "An Approver or a superuser" in refused.text) == (403, True)
    assert own.post(f"{path}/reject").status_code == 200
    assert world.call().status == "rejected"

    world.approve(world.call(), make_user(is_approver=True))
    assert (world.call().status, len(upstream.ledger)) == ("succeeded", 1)


def test_a_changed_tool_needs_an_approver_as_well_as_its_group(world, two_groups, make_user):
    change_the_tool(world)
    held = world.call("pay", {"amount": 6000})
    world.approve(held, two_groups[0])
    assert Approval.objects.get().status == "pending"
    world.approve(held, make_user(is_superuser=True))
    assert world.call("pay", {"amount": 6000}).status == "succeeded"


def test_a_call_that_a_retry_would_repeat_waits_for_the_requesters_yes(world, upstream):
    world.rule("ALLOW")
    world.call()
    retry = {"already_ran": frozenset({CallRecord.objects.get().fingerprint}), "call_id": uuid4(), "turn_id": uuid4()}
    held = world.call(**retry)
    assert (Approval.objects.get().cause, len(upstream.ledger)) == ("repeat", 1)
    assert "already ran" in held.reason
    world.approve(held)
    assert world.call(**retry).status == "succeeded"
    assert world.call("pay", {"amount": 6}, **retry | {"call_id": uuid4()}).status == "succeeded"


def test_retention_takes_the_comments(world, two_groups):
    held = world.call("pay", LARGE)
    for user in two_groups:
        world.approve(held, user, comment="90,000 is right.")
    world.call("pay", LARGE)
    chain.seal_batch()
    drop_payloads(timezone.now())
    assert "90,000" not in str([*Approval.objects.values(), *SignOff.objects.values()])
