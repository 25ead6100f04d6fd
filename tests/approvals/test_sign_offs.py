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


def test_a_count_needs_distinct_people_however_fast_they_click(world, upstream, make_user, api_as):
    finance, security = (Group.objects.create(name=name) for name in ("finance", "security"))
    world.rule("APPROVAL", approver_group=finance, approvals_needed=2)
    world.rule("APPROVAL", approver_group=security)
    world.user.groups.add(finance)
    both, second = make_user("both", groups=[finance, security]), make_user("second", groups=[finance])
    held = world.call()
    path = f"/api/approval/{held.approval_id}/approve"

    def click(client):
        try:
            return client.post(path).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor() as threads:
        assert sorted(threads.map(click, [api_as(user) for user in (both, both, both, world.user)])) == [
            200,
            403,
            409,
            409,
        ]
    assert [sign_off.decider_name for sign_off in SignOff.objects.all()] == ["both", "", "both"]
    for user, counts in [(both, (0, 1)), (second, (1, 0)), (world.user, (0, 1))]:
        assert (Approval.objects.decidable_by(user).count(), Approval.objects.awaited_by(user).count()) == counts
    world.approve(held, second)
    assert (world.call().status, CallRecord.objects.get().approver_name) == ("succeeded", "both, second")


def test_without_a_group_the_requester_and_approvers_count_and_are_counted_again_at_the_end(world, make_user):
    rule, approver = world.rule("APPROVAL", approvals_needed=2), make_user(is_approver=True)
    first, second, third = (world.call("pay", {"amount": amount}) for amount in (1, 2, 3))
    for held in (first, second, third):
        world.approve(held)
        assert Approval.objects.get(pk=held.approval_id).status == "pending"
        world.approve(held, approver)
    assert world.call("pay", {"amount": 1}).status == "succeeded"
    rule.approvals_needed = 3
    rule.save()
    assert "more or other people" in world.call("pay", {"amount": 2}).reason
    rule.delete()
    User.objects.filter(pk=approver.pk).update(is_approver=False)
    assert "can no longer approve" in world.call("pay", {"amount": 3}).reason


def test_several_are_decided_each_alone(world, two_groups, make_user, api_as):
    stale, mine, for_finance = (world.call("pay", {"amount": amount}) for amount in (1, 2, 6000))
    foreign = world.call(user_id=make_user(groups=[world.team]).pk)
    world.reject(stale)
    ids, own = [held.approval_id for held in (stale, foreign, for_finance, mine, mine)], api_as(world.user)
    items = own.post("/api/approval/decide", {"ids": ids, "decision": "approve"}).json()["items"]
    assert [(item["id"], item["status"], item["error"] and item["error"][:13]) for item in items] == [
        (ids[0], "rejected", "This approval"),
        (ids[1], None, "There is no s"),
        (ids[2], "pending", "You cannot de"),
        (ids[3], "approved", None),
    ]
    rejection = {"ids": ids[2:3], "decision": "reject", "comment": "Too much."}
    for wrong in ({"for": "1h"}, {"ids": []}, {"ids": [1] * 201}, {"decision": "maybe"}):
        assert own.post("/api/approval/decide", rejection | wrong).status_code == 400
    api_as(two_groups[0]).post("/api/approval/decide", rejection)
    assert "Too much." in str(world.call("pay", {"amount": 6000}).result)


def test_the_admins_action_shows_the_arguments_of_those_that_one_may_decide(world, two_groups, make_user, client):
    ids = [world.call("pay", {"amount": amount}).approval_id for amount in (1234, 6789)]

    def act(user):
        client.force_login(user)
        return client.post(
            "/admin/approvals/approval/", {"action": "decide", "_selected_action": ids}, follow=True
        ).text

    page = act(make_user(is_superuser=True))
    assert ("1234" in page, "6789" in page, "Approve selected" in page) == (True, False, True)
    ids.pop(0)
    assert "None of these waits for your decision" in act(make_user(is_superuser=True))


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


def test_a_card_shows_how_many_have_approved_and_who(world, client, make_user):
    finance = Group.objects.create(name="finance")
    world.rule("APPROVAL", approver_group=finance, approvals_needed=2)
    world.approve(world.call(), make_user("fay", groups=[finance]))
    client.force_login(make_user("finn", groups=[finance]))
    page = client.get("/approvals").text
    assert [page.count(text) for text in ("1 of 2 approved", "Approved by fay", "A member of finance")] == [1, 1, 1]
    assert ('data-decision="approve"' in page, "data-for" in page) == (True, False)
