"""Runs on a real installation, with its beat, workers and gateway."""

import secrets

import pytest

from apps.automations.webhook_bodies import FORM
from tests.chatting import PAYMENT, call_statuses
from tests.conversations import Conversation
from tests.harness.waiting import wait_for
from tests.scripted_model import call


@pytest.fixture
def own(site, member, clerk):
    api = site.client_for(member.key)

    def make(**fields):
        fields = {"name": secrets.token_hex(4), "agentId": clerk["id"], "message": "Pay the order."} | fields
        return api.post("/api/automation", json=fields).raise_for_status().json()

    return api, make


def test_a_scheduled_run_acts_as_its_owner_and_waits_for_approval(site, own, model, member, clerk):
    api, make = own
    model.reply(call("pay_supplier", PAYMENT))
    model.reply("Paid.")
    automation = make(cron="@yearly")
    site.sql("UPDATE automations_automation SET next_run_at = now() WHERE id = %s", [automation["id"]])
    (session,) = wait_for(lambda: api.get(f"/api/session?automationId={automation['id']}").json()["items"])
    run = Conversation(site, clerk, member.key, session["id"])
    (approval_id,) = run.wait("turn.status", status="waiting_approval")["approvalIds"]
    runs = f"/api/automation/{automation['id']}/runs"
    assert (session["userId"], api.get(runs).json()["items"][0]["status"]) == (member.id, "waiting_approval")
    site.api.post(f"/api/approval/{approval_id}/approve", json={}).raise_for_status()
    assert run.wait("result")["answer"] == "Paid."
    assert (call_statuses(site, clerk), api.get(runs).json()["items"][0]["status"]) == (["succeeded"], "succeeded")


def test_a_webhooks_body_reaches_the_model_as_data_in_every_form(site, own, model, member, clerk):
    address, sender = own[1](webhook=True)["webhookUrl"], site.client_for()
    model.respond(lambda request: "Seen.")
    for body, seen in [
        ({"json": {"order": "PO-7"}}, '"PO-7"'),
        ({"data": {"note": "café au lait"}}, '{"note": "café au lait"}'),
        ({"content": '{"a": "b=c+d"}', "headers": {"Content-Type": FORM}}, '{"a": "b=c+d"}'),
        ({"content": iter([b"sent in ", b"chunks"]), "headers": {"Authorization": "Bearer its-own"}}, "sent in chunks"),
        ({}, "Pay the order."),
    ]:
        started = sender.post(address, **body).raise_for_status().json()
        run = Conversation(site, clerk, member.key, started["sessionId"])
        assert (run.result(started["turnId"])["answer"], run.blocks("user")[0]["text"]) == ("Seen.", "Pay the order.")
        assert seen in model.requests[-1].messages[0].text
    refused = sender.post(address, content=b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    assert (refused.status_code, "must be JSON, a form or other text" in refused.text) == (400, True)
