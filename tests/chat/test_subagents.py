"""Sub-agents through `interlock up`: in the chat page, for programs that follow the parent, and for outside clients."""

import json

import httpx2
import pytest
from playwright.sync_api import expect

from tests.accessibility import assert_accessible
from tests.conversations import Conversation, build_agent
from tests.gateway.client import RpcClient, tool_call
from tests.gateway.world import text_of
from tests.scripted_model import call, hold, text
from tests.teams import ask, play

PAY = call("pay_supplier", {"order_id": "PO-1001", "amount": 5000})


@pytest.fixture
def lead(site, model, member, clerk):
    """An agent that may ask `clerk`, whose large payments need approval."""
    agent = build_agent(site, model, groupIds=[member.group_id])
    path = f"/api/agent/{agent['id']}/subagents"
    assert site.api.put(path, json={"agentIds": [clerk["id"]]}).json() == {"agentIds": [clerk["id"]]}
    site.api.put(f"/api/agent/{agent['id']}/skills", json={"toolIds": []}).raise_for_status()
    assert site.api.get(path).json() == {"agentIds": [clerk["id"]]}
    return agent


def children_of(site, agent):
    return site.sql("SELECT id FROM turns_session WHERE agents_above = %s::jsonb", [json.dumps([agent["id"]])])


def test_the_child_is_nested_and_live_in_the_chat_and_its_approval_is_given_there(site, model, open_chat, lead, clerk):
    talking = hold()
    play(
        model,
        {"Settle up": [ask(clerk["code"], "Pay Acme"), "All paid."], "Pay Acme": [[text("Paying", talking), PAY]]},
    )
    chat = open_chat(f"/chat?agent={lead['code']}")
    chat.say("Settle up")
    nested = chat.page.get_by_role("group", name="Sub-agent")
    expect(nested).to_contain_text("Paying", timeout=30_000)
    talking.release()
    chat.wait_for("waiting_approval")
    chat.page.reload()
    nested.get_by_role("button", name="Approve", exact=True).click()
    chat.wait_for("succeeded")
    expect(nested.locator(".tool-card")).to_have_attribute("data-status", "succeeded")
    assert_accessible(chat.page)

    ((child_id,),), parent_id = children_of(site, lead), chat.session_id
    chat.page.goto(f"{site.url}/chat/{child_id}")
    chat.page.wait_for_url(f"**/chat/{parent_id}#call-*")
    expect(nested).to_contain_text(clerk["name"])


def test_children_run_side_by_side_and_a_program_waits_for_them_but_not_for_a_person(site, model, member, lead, clerk):
    left, right = hold(), hold()
    tasks = {"Left": [text("L", left)], "Right": [text("R", right)], "Pay": [PAY]}
    play(model, tasks | {"Both": [[ask(clerk["code"], side) for side in ("Left", "Right")]]})
    chat = Conversation(site, lead, member.key)
    turn_id = chat.send("Both")
    left.wait()
    right.wait()
    assert (chat.get()["running"], chat.get()["waitingFor"]) == (True, None)
    listed = [each["id"] for each in chat.api.get("/api/session").json()["items"]]
    (child_id,), _ = children_of(site, lead)
    assert str(child_id) not in listed
    assert chat.api.post(f"/api/session/{child_id}/turn", json={"message": "Hello"}).status_code == 409
    left.release()
    right.release()
    assert chat.result(turn_id)["answer"] == "L | R"

    def one_shot(task):
        body = {"agentId": lead["id"], "call": {"tool": f"ask_{clerk['code']}", "arguments": {"message": task}}}
        return chat.api.post("/api/chat", json=body).raise_for_status().json()

    assert one_shot("Left")["answer"] == "L"
    held = one_shot("Pay")
    assert held["status"] == "waiting_approval"
    chat.decide(*held["approvalIds"])
    paying = Conversation(site, lead, member.key, held["sessionId"])
    assert paying.result(held["turnId"])["success"]
    (asked,) = paying.calls
    (paid,) = chat.api.get("/api/call-log", params={"parentCallId": asked["callId"]}).json()["items"]
    assert (paid["toolName"], paid["parentCallId"]) == ("pay_supplier", asked["callId"])


def test_an_outside_client_gets_one_child_through_a_hang_up_and_a_held_call(site, model, lead, clerk):
    talking = hold()
    play(model, {"Pay": [[text("Paying", talking), PAY], "Paid."]})
    key = site.create("key", name="outside", agentId=lead["id"])["key"]
    rpc = RpcClient(site.client_for(), f"{site.url}/mcp/rpc", key)
    asking = tool_call(f"ask_{clerk['code']}", {"message": "Pay"})
    with pytest.raises(httpx2.ReadTimeout):
        rpc.http.post(rpc.url, json=asking, headers=rpc.headers, timeout=0.5)
    talking.wait()
    again = rpc.post_in_background(asking)
    talking.release()
    approval_id = text_of(again.result().json()["result"]).partition("/approvals#")[2].split()[0]
    site.api.post(f"/api/approval/{approval_id}/approve", json={}).raise_for_status()
    assert text_of(rpc.result(asking)) == "Paid."
    assert len(children_of(site, lead)) == 1
    assert rpc.result(tool_call("pay_supplier", {"order_id": "PO-1001", "amount": 1}))["isError"]


def test_a_rest_call_is_told_of_a_held_call_below_and_its_repeat_gets_the_answer(site, model, lead, clerk):
    play(model, {"Pay": [PAY, "Paid."]})
    path, body = f"/api/agent/{lead['id']}/call", {"tool": f"ask_{clerk['code']}", "arguments": {"message": "Pay"}}
    held = site.api.post(path, json=body).json()
    assert held["status"] == "started"
    approval_id = held["reason"].partition("/approvals#")[2].split()[0]
    site.api.post(f"/api/approval/{approval_id}/approve", json={}).raise_for_status()
    done = site.api.post(path, json=body).json()
    assert (done["id"], done["status"], text_of(done["result"])) == (held["id"], "succeeded", "Paid.")
