"""An agent on the live site to talk to, and the chat page as a person drives it."""

import secrets
from typing import NamedTuple

import pytest

from tests.conversations import build_agent
from tests.harness.browser import login

PAYMENT = {"order_id": "PO-1001", "amount": 12500}
HOLD_REASON = "Large payments need a second look."


class Member(NamedTuple):
    name: str
    id: int
    password: str
    key: str
    group_id: int
    cookies: list


@pytest.fixture(scope="session")
def member(site):
    """An ordinary user, with no role."""
    name = f"member-{secrets.token_hex(3)}"
    group = site.create("group", name=name)
    return Member(name, *site.make_user(name, groups=[group["id"]]), group["id"], cookies=[])


@pytest.fixture
def clerk(site, model, member):
    """An agent of this test's own, shared with `member`: the scripted model, the sample tools and one rule."""
    agent = build_agent(site, model, groupIds=[member.group_id])
    rule = {"toolName": "pay_supplier", "effect": "APPROVAL", "condition": "args.amount > 1000", "reason": HOLD_REASON}
    return agent | {"ruleId": site.create("policy", agentId=agent["id"], **rule)["id"]}


class ChatPage:
    def __init__(self, page):
        self.page = page
        self.box = page.get_by_role("textbox", name="Message", exact=True)
        self.turns = page.locator("article.turn")
        self.last = self.turns.last
        self.connection = page.locator("#connection")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def say(self, text):
        self.box.fill(text)
        self.box.press("Enter")

    def wait_for(self, status, turn=0):
        """Until the turn at this index has that status."""
        self.turns.nth(turn).and_(self.page.locator(f"[data-status={status}]")).wait_for()

    def choose(self, option):
        self.button("Conversation options").click()
        self.page.get_by_role("menuitem", name=option).click()

    @property
    def session_id(self):
        self.page.wait_for_url("**/chat/*")
        return self.page.url.partition("#")[0].rpartition("/")[2]


@pytest.fixture
def open_chat(site, new_page, member, clerk):
    """Opens a new chat with `clerk` as `member`. `prepare(page)` runs before the page loads."""

    def open_(path=None, *, prepare=lambda page: None, **options):
        page = new_page(**options)
        prepare(page)
        path = path or f"/chat?agent={clerk['code']}"
        if member.cookies:
            page.context.add_cookies(member.cookies)
            page.goto(site.url + path)
        else:
            login(page, site, member.name, member.password, then=path)
            member.cookies.extend(page.context.cookies())
        return ChatPage(page)

    return open_


def call_statuses(site, agent):
    """Of the agent's calls in the log, oldest first."""
    rows = site.sql("SELECT status FROM audit_callrecord WHERE agent_id = %s ORDER BY id", [agent["id"]])
    return [status for (status,) in rows]
