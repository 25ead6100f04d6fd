"""An outside caller runs an approved call by its approval's id."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from apps.approvals import actions
from apps.approvals.models import Approval
from apps.audit.models import CallRecord
from apps.gateway import outside
from apps.workspaces.models import Workspace
from tests.gateway.client import tool_call
from tests.gateway.world import text_of
from tests.harness.waiting import wait_for


@pytest.fixture(autouse=True)
def no_waiting(settings):
    settings.INTERLOCK_APPROVAL_WAIT = 0


def resume(approval_id, tool="bank__pay", **more):
    return tool_call(tool, {"interlockApprovalId": approval_id, **more})


def hold(rpc, amount=5):
    told = text_of(rpc.result(tool_call(arguments={"amount": amount})))
    approval = Approval.objects.latest("pk")
    assert f'with only {{"interlockApprovalId": {approval.pk}}}' in told
    return approval


def test_the_approved_arguments_run_once_and_only_for_the_key_that_asked(world, rpc, upstream):
    approval = hold(rpc)
    assert "needs a person's approval" in text_of(rpc.result(resume(approval.pk)))
    actions.approve(approval, user=world.user)
    other_key = {"Authorization": f"Bearer {world.make_key()[1]}"}
    in_turn = world.call(key_id=rpc.key.pk, call_id=uuid4(), turn_id=uuid4())
    world.approve(in_turn)
    for wrong, headers in [(approval.pk, other_key), (in_turn.approval_id, {}), (True, {}), (10**30, {}), ([], {})]:
        assert "Nothing ran" in text_of(rpc.result(resume(wrong), headers))
    for wrong in (resume(approval.pk, "bank__look"), resume(approval.pk, amount=6)):
        assert "Nothing ran" in text_of(rpc.result(wrong))
    assert upstream.ledger == []

    first = rpc.result(resume(str(approval.pk)))
    assert (first["isError"], rpc.result(resume(approval.pk))) == (False, first)
    assert hold(rpc) != approval
    assert (upstream.arguments, world.statuses) == ([{"amount": 5}], ["succeeded", *["pending_approval"] * 2])


def test_resuming_and_the_identical_call_together_run_once_even_under_a_grant(world, rpc, upstream):
    approval = hold(rpc)
    actions.approve(approval, user=world.user, term="1h")
    upstream.hold()
    replies = [rpc.post_in_background(body) for body in (resume(approval.pk), tool_call(), resume(approval.pk))]
    upstream.wait_for_call()
    wait_for(lambda: len(outside._unsettled) == 3, what="all three requests")
    upstream.release()
    assert {text_of(reply.result().json()["result"]) for reply in replies} == {"done"}
    assert (len(upstream.ledger), world.statuses) == (1, ["succeeded"])


def test_one_that_was_rejected_expired_or_is_now_denied_says_so(world, rpc, upstream):
    rejected, expired, denied = (hold(rpc, amount) for amount in (1, 2, 3))
    actions.reject(rejected, user=world.user, comment="Not today.")
    Approval.objects.filter(pk=expired.pk).update(expires_at=timezone.now() - timedelta(seconds=1))
    actions.approve(denied, user=world.user)
    world.rule("DENY", reason="Closed.")
    for approval, told in [(rejected, "Not today."), (expired, "expired"), (denied, "Closed.")]:
        assert told in text_of(rpc.result(resume(approval.pk)))
    assert upstream.ledger == []


def test_by_rest_it_runs_in_the_workspace_that_was_asked_for(world, upstream, api_as, make_user, tmp_path):
    workspace = Workspace.objects.create(name="Files", path=str(tmp_path))
    workspace.groups.add(world.team)
    own, path = api_as(world.user), f"/api/agent/{world.agent.pk}/call"
    asked = {"tool": "bank__pay", "arguments": {"amount": 5}, "workspaceId": workspace.pk}
    held = own.post(path, asked).json()
    by_id = {"approvalId": held["approvalId"]}
    assert own.post(path, by_id).json()["status"] == "pending_approval"
    actions.approve(Approval.objects.get(workspace_id=workspace.pk), user=world.user)
    assert api_as(make_user(is_superuser=True)).post(path, by_id).status_code == 404
    assert [own.post(path, body).status_code for body in ({}, asked | by_id)] == [400, 400]
    as_told = {"tool": "bank__pay", "arguments": {"interlockApprovalId": held["approvalId"]}}
    for record in (own.post(path, as_told).json(), own.post(path, by_id).json()):
        assert (record["id"], record["status"]) == (held["id"], "succeeded")
    assert (own.post(path, asked).json()["status"], len(upstream.ledger)) == ("pending_approval", 1)


def test_a_read_only_call_whose_approval_made_a_grant_keeps_its_record(world):
    world.rule("APPROVAL", "look")
    world.approve(held := world.call("look"), term="1h")
    assert world.call("look").record_id == held.record_id == CallRecord.objects.get().pk
