"""Stored sentences reach the page as codes, and it shows them in the viewer's language."""

from playwright.sync_api import expect

from tests.scripted_model import call, status


def test_a_turn_that_was_stored_for_an_english_reader_is_read_in_chinese(open_chat, model, site, clerk):
    rule = site.create("policy", agentId=clerk["id"], toolName="math_add", effect="DENY")
    model.reply(call("math_add", {"a": 1, "b": 2}), call("pay_supplier", {"order_id": "PO-1001", "amount": "much"}))
    model.reply(status(401))
    english = open_chat()
    english.say("Add, and pay.")
    english.wait_for("failed")
    expect(english.last).to_contain_text(f"Rule {rule['id']} denies this call.")

    chinese = open_chat(f"/chat/{english.session_id}", locale="zh-CN")
    expect(chinese.last.locator(".tool-cause").first).to_have_text(f"规则 {rule['id']} 拒绝此调用。")
    expect(chinese.last.locator(".turn-notice")).to_contain_text("密钥")
    expect(chinese.last.locator(".turn-notice")).not_to_contain_text("The provider")
