from playwright.sync_api import expect

from tests.accessibility import assert_accessible
from tests.chatting import HOLD_REASON, PAYMENT, ChatPage, call_statuses
from tests.scripted_model import call


def test_a_rejection_carries_its_comment_to_the_model_and_frees_the_queue(open_chat, model, site, clerk):
    model.reply(call("pay_supplier", PAYMENT))
    model.respond(lambda request: "Understood.")
    chat = open_chat(color_scheme="dark")
    chat.say("Pay it")
    card = chat.page.get_by_role("group", name="Approval needed")
    for fact in (HOLD_REASON, "args.amount > 1000", "PO-1001", "12500"):
        expect(card).to_contain_text(fact)
    expect(chat.button("Always allow")).to_have_count(0)
    chat.say("And then?")
    expect(chat.last).to_contain_text("Queued until the approval above is decided")
    assert_accessible(chat.page)

    chat.button("Reject…").click()
    chat.page.keyboard.type("Wrong supplier")
    chat.page.keyboard.press("Enter")
    chat.wait_for("succeeded", turn=1)
    expect(card).to_have_count(0)
    expect(chat.page.locator(".tool-card > details")).to_have_js_property("open", False)
    assert "Wrong supplier" in model.requests[1].results[0].text
    assert call_statuses(site, clerk) == ["rejected"]


def test_a_requester_who_may_not_decide_waits_and_sees_the_decision_arrive(open_chat, model, site, clerk):
    finance = site.create("group", name=f"Finance of {clerk['code']}")
    site.api.patch(f"/api/policy/{clerk['ruleId']}", json={"approverGroupId": finance["id"]}).raise_for_status()
    approver = site.client_for(site.make_user(f"chief-{clerk['code']}", groups=[finance["id"]]).key)
    model.reply(call("pay_supplier", PAYMENT))
    model.reply("Paid.")
    chat = open_chat()
    chat.say("Pay it")
    expect(chat.last).to_contain_text(f"Someone else, in the group {finance['name']}, has to decide")
    expect(chat.button("Approve")).to_have_count(0)

    (approval,) = approver.get("/api/approval?status=pending").json()["items"]
    approver.post(f"/api/approval/{approval['id']}/approve", json={}).raise_for_status()
    chat.wait_for("succeeded")
    chat.last.locator(".tool-card summary").click()
    expect(chat.last).to_contain_text(f"Approved by chief-{clerk['code']}.")


def test_always_allow_runs_the_call_and_the_next_one_does_not_ask(page, login, model, site, clerk):
    site.api.delete(f"/api/policy/{clerk['ruleId']}").raise_for_status()
    model.reply(call("pay_supplier", PAYMENT))
    model.reply(call("pay_supplier", PAYMENT | {"amount": 5}))
    model.reply("Both are paid.")
    login(page, site, then=f"/chat?agent={clerk['code']}")
    chat = ChatPage(page)
    chat.say("Pay twice")

    chat.button("Always allow").click()
    chat.wait_for("succeeded")
    assert call_statuses(site, clerk) == ["succeeded", "succeeded"]


def test_a_plan_is_a_checklist_that_pauses_at_the_step_which_needs_approval(open_chat, model, site, clerk):
    site.api.patch(f"/api/agent/{clerk['id']}", json={"mode": "plan"}).raise_for_status()
    steps = [
        {"id": "s1", "tool": "get_order_amount", "arguments": {"order_id": "PO-1001"}},
        {"id": "s2", "tool": "pay_supplier", "arguments": {"order_id": "PO-1001", "amount": "${s1.amount}"}},
        {"id": "s3", "tool": "math_add", "arguments": {"a": 1, "b": 2}},
    ]
    model.reply(call("submit_plan", {"steps": steps}))
    model.reply("All done.")
    chat = open_chat()
    chat.say("Pay PO-1001")

    expect(chat.last.locator(".plan .badge")).to_have_text(["Succeeded", "Needs approval", "Queued"])
    chat.button("Approve").click()
    chat.wait_for("succeeded")
    expect(chat.last.locator(".plan")).to_contain_text("3 of 3 done")
