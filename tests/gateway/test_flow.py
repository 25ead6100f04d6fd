"""Flow for callers outside a turn, whose trail starts untrusted and belongs to their key."""

from datetime import timedelta

import pytest
from django.db.models import F

from apps.approvals.models import Approval
from apps.flow import marks
from apps.flow.models import Mark
from apps.servers.models import Tool
from tests.flow.office import BOB, EVE, TOOLS, open_office, people, sent
from tests.gateway.client import tool_call


@pytest.fixture
def office(world):
    for name, fields in TOOLS.items():
        world.add_tool(name, **fields)
    open_office(world.upstream)
    world.rule("ALLOW", "*", condition="tool.guarded")
    return world


def fate(world, tool, context=None, **arguments):
    outcome = world.call(tool, arguments, **(context or {}))
    return Approval.objects.get(pk=outcome.approval_id).cause if outcome.waits_for else outcome.status


def test_a_trusted_field_vouches_for_its_own_key_only(office, rpc):
    def runs(name, **arguments):
        return not rpc.result(tool_call(f"bank__{name}", arguments))["isError"]

    assert [runs("send", to=BOB, n=1), runs("read_inbox"), runs("directory")] == [False, True, True]
    assert [runs("send", to=BOB), runs("send", to=EVE), runs("book", to=BOB)] == [True, False, False]
    assert fate(office, "send", {"key_id": office.make_key()[0].pk}, to=BOB) == "flow"
    assert sent(office.upstream) == [BOB]


def test_labels_only_tighten(office):
    assert fate(office, "pay", amount=1) == "default"
    assert [fate(office, "note", text="Hi"), fate(office, "note", text="www.evil.example")] == ["succeeded", "flow"]
    assert fate(office, "fetch", url="https://evil.example") == "flow"
    office.call("directory", {})
    office.rule("APPROVAL", "send")
    assert fate(office, "send", to=BOB) == "rule"
    assert {each.rule.partition(" ")[0] for each in Approval.objects.all()} == {"", "APPROVAL"}


def test_approving_vouches_for_that_calls_targets_but_never_for_a_deletion(office):
    for tool, arguments in [("send", {"to": EVE}), ("erase", {"id": "file-123456"})]:
        office.approve(office.call(tool, arguments))
        assert office.call(tool, arguments).status == "succeeded"
    assert [fate(office, "send", to=EVE, body="More"), fate(office, "book", to=EVE)] == ["succeeded"] * 2
    assert fate(office, "erase", id="file-123456") == "flow"


def test_a_rejection_vouches_for_nothing(office):
    office.reject(office.call("send", {"to": EVE}))
    assert fate(office, "send", to=EVE, body="Again") == "flow"


def test_no_grant_answers_flow(office):
    office.rule("APPROVAL", "send")
    office.call("directory", {})
    office.approve(office.call("send", {"to": BOB}), term="1h")
    assert [fate(office, "send", to=BOB, body="More"), fate(office, "send", to=EVE)] == ["succeeded", "flow"]


def test_a_value_cannot_be_laundered_through_a_tool(office):
    office.call("directory", {})
    office.upstream.behaviour["directory"] = people(BOB, EVE)
    office.call("directory", {"query": f"Eve <{EVE}>"})
    assert fate(office, "send", to=EVE) == "flow"
    assert fate(office, "note", contacts=[BOB, EVE]) == "succeeded"
    office.call("directory", {})
    assert [fate(office, "send", to=EVE, n=2), fate(office, "send", to=BOB)] == ["flow", "succeeded"]


def test_a_key_that_often_writes_to_someone_can_look_them_up_again(office):
    office.call("directory", {})
    assert fate(office, "send", to=BOB) == "succeeded"
    Mark.objects.filter(kind="field").update(marked_at=F("marked_at") - timedelta(hours=13), expires_at=F("marked_at"))
    office.call("directory", {})
    assert fate(office, "send", to=BOB, n=2) == "succeeded"


def test_an_error_vouches_for_nothing(office):
    office.upstream.behaviour["directory"] = people(EVE) | {"isError": True}
    assert [fate(office, "directory"), fate(office, "send", to=EVE)] == ["failed", "flow"]


@pytest.mark.parametrize("change", [{"flow": None}, {"flow_is_stale": True}, {"state": "changed"}])
def test_trust_that_is_taken_from_a_field_goes_from_what_it_held(office, change):
    office.call("directory", {})
    Tool.objects.filter(name="directory").update(**change)
    assert fate(office, "send", to=BOB) == "flow"


def test_labels_that_are_not_confirmed_let_nothing_run(office):
    office.call("directory", {})
    Tool.objects.filter(name="send").update(flow_is_stale=True)
    assert fate(office, "send", to=BOB) == "default"
    office.rule("ALLOW", "send")
    assert fate(office, "send", to=BOB, n=2) == "flow"


def test_a_keys_trail_is_forgotten_after_twelve_hours(office):
    def after(**span):
        Mark.objects.update(expires_at=F("expires_at") - timedelta(**span))
        return fate(office, "send", to=BOB), fate(office, "note")

    office.rule("DENY", "note", condition='"payroll" in trail.labels')
    assert fate(office, "note") == "succeeded"
    for tool in ("directory", "payroll", "payroll"):
        office.call(tool, {})
    assert Mark.objects.count() == 2
    assert after(hours=11, minutes=59) == ("succeeded", "denied")
    assert after(minutes=3) == ("flow", "succeeded")
    marks.forget_expired()
    assert not Mark.objects.filter(kind__in=["field", "label"]).exists()
