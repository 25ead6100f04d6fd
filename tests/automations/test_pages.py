import re
import secrets

from playwright.sync_api import expect

from apps.automations.models import Automation
from tests.accessibility import assert_accessible


def test_a_member_makes_an_automation_runs_it_and_opens_the_run(open_chat, site, clerk, model):
    page, name = open_chat(timezone_id="Europe/Berlin").page, f"Digest <b>{secrets.token_hex(3)}</b>"
    page.get_by_role("link", name="Automations").click()
    page.get_by_role("link", name="New automation").click()
    page.get_by_label("Name").fill(name)
    page.get_by_label("Agent").select_option(str(clerk["id"]))
    page.get_by_label("Message").fill("Sum up the day.")
    preview = page.locator(".schedule-preview")
    page.get_by_label("Schedule").fill("0 25 * * *")
    expect(preview).to_contain_text("The second field is the hour")
    page.get_by_role("button", name="Every month").click()
    expect(preview).to_contain_text("At 09:00, on day 1 of the month")
    expect(preview.get_by_role("listitem")).to_contain_text(["09:00 CE"] * 3)
    page.get_by_label("Start by webhook").check()
    assert_accessible(page)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#address pre")).to_contain_text(f"{site.url}/api/hook/")
    page.get_by_role("link", name="Done").click()

    model.reply("A quiet day.")
    expect(page.get_by_role("heading", level=1)).to_contain_text(name)
    page.get_by_role("button", name="Switch off").click()
    page.get_by_role("button", name="Switch on").wait_for()
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#runs")).to_contain_text("Succeeded")
    assert_accessible(page)
    page.locator("#runs").get_by_role("link").click()
    expect(page.locator("article.turn")).to_contain_text("A quiet day.")
    expect(page.locator("#sessions")).not_to_contain_text(name)


def test_an_open_form_outlasts_its_login_and_says_when_the_automation_is_gone(open_chat, site, member, clerk, login):
    api = site.client_for(member.key)
    made = api.post("/api/automation", json={"name": "Digest", "agentId": clerk["id"], "message": "Go."}).json()
    page = open_chat(f"/automations/{made['id']}/edit").page
    page.get_by_label("Message").fill("Typed at length.")
    page.context.clear_cookies(name=re.compile("session"))
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#problem")).to_contain_text("Sign in again in another tab")
    login(page.context.new_page(), site, member.name, member.password, then="/automations")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#facts")).to_contain_text("Typed at length.")

    api.delete(f"/api/automation/{made['id']}").raise_for_status()
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#problem")).to_contain_text("This automation was deleted")
    page.problems[:] = [problem for problem in page.problems if not re.search("status of 40[134]", problem)]


def test_the_admin_shows_a_new_address_once_and_keeps_the_owner(client, make_user, owner, agent):
    client.force_login(boss := make_user(is_superuser=True))
    form = {"name": "n", "user": owner.pk, "agent": agent.pk, "message": "Go.", "cron": "@daily", "time_zone": "UTC"}
    form |= {"enabled": "on", "webhook": "on"}
    assert "/api/hook/ilw_" in client.post("/admin/automations/automation/add/", form).text
    made = Automation.objects.get()
    change = f"/admin/automations/automation/{made.pk}/change/"
    assert "five fields" in client.post(change, form | {"cron": "nightly"}).text
    assert client.post(change, form | {"name": "m", "user": boss.pk}).status_code == 302
    saved = Automation.objects.get(name="m")
    assert (saved.user, saved.webhook_digest, saved.next_run_at) == (owner, made.webhook_digest, made.next_run_at)
