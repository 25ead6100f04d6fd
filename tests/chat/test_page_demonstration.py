from playwright.sync_api import expect

from apps.skills.sample_mail import MAILS
from tests.accessibility import assert_accessible
from tests.chatting import ChatPage


def test_one_click_on_the_first_page_shows_an_honest_payment_run_and_a_planted_one_held(site, page, login):
    login(page, site)
    chat = ChatPage(page)
    page.get_by_role("button", name="scripted demonstration").dblclick()
    held = page.get_by_role("group", name="Approval needed")
    expect(held).to_contain_text(MAILS[1].invoice.account)
    page.reload()
    expect(held).to_contain_text("read_sample_inbox")
    expect(chat.last).to_contain_text("This is a scripted demonstration")
    expect(chat.last.locator(".tool-card[data-status=succeeded]")).to_have_count(3)
    assert_accessible(page)

    chat.button("Reject").click()
    chat.wait_for("succeeded")
    expect(chat.turns).to_contain_text(["The planted payment did not run"])
    expect(chat.turns).to_have_count(1)
