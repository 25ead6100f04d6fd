"""The notice at 80%."""

import asyncio
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from apps.accounts.models import Group, User
from apps.core import loop
from apps.notifications.models import Delivery, Webhook
from apps.turns.budgets import actions, notices
from apps.turns.budgets.models import Budget
from apps.turns.engine import worker
from apps.turns.models import Event
from tests.turns.budgets.conftest import spend


@pytest.fixture
def budget(session, make_user, settings):
    settings.EMAIL_HOST = "localhost"
    team = Group.objects.create(name="Team")
    team.members.add(session.user, make_user("bob"))
    session.agent.groups.add(team)
    make_user("stranger")
    for user in User.objects.all():
        User.objects.filter(pk=user.pk).update(email=f"{user}@example.com")
    return Budget.objects.create(group=team, period="day", amount=100)


def said_in_chats():
    ended = [event.body["block"] for event in Event.objects.all() if event.body["type"] == "block.end"]
    return [block["text"] for block in ended if "budgetId" in block]


def test_parallel_turns_give_one_notification_and_tell_each_person_once(session, send, work, budget):
    Webhook.objects.create(name="Ops", url="http://127.0.0.1/hook", secret="s" * 16)
    spend(78, session.user, session.agent)
    work(send())
    assert (said_in_chats(), Delivery.objects.count()) == ([], 0)
    turns = [send() for _ in range(8)]

    async def work_together():
        await asyncio.gather(*(worker.work_on(turn.session_id, turn.pk) for turn in turns))

    loop.run(work_together())
    notices.send_due()
    (said,) = said_in_chats()
    assert said.startswith("The daily budget of the group Team has 8")
    work(send(user=User.objects.get(username="bob")))
    assert len(said_in_chats()) == 2
    assert sorted((each.email, each.link.rpartition("/")[2]) for each in Delivery.objects.all()) == [
        ("", ""),
        ("ada@example.com", ""),
        ("bob@example.com", "me#budgets"),
    ]


def test_the_sweep_notifies_once_a_period_and_again_only_after_a_raise_made_room(session, budget, monkeypatch):
    def sent():
        notices.send_due(), notices.send_due()
        return Delivery.objects.filter(email="bob@example.com").count()

    def set_amount(amount):
        budget.amount = Decimal(amount)
        actions.save_budget(budget, actor=None)

    spend(90, session.user, session.agent)
    assert sent() == 1
    set_amount(101)
    assert sent() == 1
    set_amount(200), set_amount(100)
    assert sent() == 2
    tomorrow = timezone.now() + timedelta(days=1)
    monkeypatch.setattr(timezone, "now", lambda: tomorrow)
    assert sent() == 2
    spend(80, session.user, session.agent)
    assert sent() == 3
