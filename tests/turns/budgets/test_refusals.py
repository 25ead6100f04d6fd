"""Whom a budget stops, and when."""

import asyncio
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import Group
from apps.agents.actions import set_subagents
from apps.agents.models import Agent
from apps.core import loop
from apps.policies.models import Policy
from apps.providers.models import ModelCard
from apps.turns import actions
from apps.turns.budgets import refusals
from apps.turns.budgets.models import Budget
from apps.turns.budgets.periods import Period
from apps.turns.budgets.refusals import BudgetUsedUp
from apps.turns.budgets.unpriced import Unpriced
from apps.turns.engine import worker
from apps.turns.models import Turn
from apps.turns.prompt import Prompt
from tests.scripted_model import call, hold
from tests.turns.budgets.conftest import result_of, spend, total_cost


def test_a_used_up_budget_refuses_by_name_until_it_is_raised(session, send, work, api_as, make_user):
    actions.delete_session(work(send()).session)
    admin = api_as(make_user(is_superuser=True))
    budget = admin.post("/api/budget", {"amount": 1, "period": "month", "userId": session.user_id}, format="json")
    assert (budget.status_code, budget.json()["spent"]) == (201, 1)

    def post():
        return api_as(session.user).post(f"/api/session/{session.pk}/turn", {"message": "More"}, format="json")

    refused, renews = post(), Period.MONTH.renews_at()
    assert (refused.status_code, Turn.objects.count()) == (429, 0)
    sentence = f"The monthly budget of the user ada is used up, with 1.00 of 1.00 spent. It renews on {renews.date()}"
    assert refused.json()["detail"] == f"{sentence} at 00:00 UTC, and an operator can raise it before then."
    assert 0 < int(refused.headers["Retry-After"]) <= 31 * 24 * 3600 + 1
    assert actions.accept_turn(session, Prompt(call={"tool": "any", "arguments": {}}))
    admin.patch(f"/api/budget/{budget.json()['id']}", {"amount": 1.01}, format="json")
    assert post().status_code == 202


def test_each_budget_counts_its_own_spenders_and_days(session, make_user, monkeypatch):
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2028, 12, 31, 23, 59, tzinfo=UTC))
    ada, bob, buyer = session.user, make_user(), session.agent
    other, team = Agent.objects.create(name="Other", code="other"), Group.objects.create(name="Team")
    team.members.add(ada, bob)
    today = Period.DAY.first_day()
    spend(1, ada, buyer), spend(2, ada, other), spend(4, bob, buyer), spend(8, make_user(), buyer)
    spend(16, ada, buyer, today - timedelta(days=30)), spend(32, ada, buyer, today - timedelta(days=31))
    holders = [{"user": ada}, {"group": team}, {"agent": buyer}]
    assert [Budget(period="day", **holder).spent for holder in holders] == [3, 7, 13]
    assert [Budget(period="month", **holder).spent for holder in holders] == [19, 23, 29]
    assert {period.renews_at() for period in Period} == {datetime(2029, 1, 1, tzinfo=UTC)}


def test_the_check_follows_the_month_from_day_to_day_and_into_the_next(session, send, make_user, monkeypatch):
    def on(month, day):
        monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2028, month, day, tzinfo=UTC))

    team, bob = Group.objects.create(name="Team"), make_user()
    team.members.add(session.user, bob)
    Budget.objects.create(group=team, period="month", amount=5)
    for day in range(25, 30):
        on(2, day)
        send()
        spend(1, bob, session.agent)
    with pytest.raises(BudgetUsedUp, match=r"5\.00 of 5\.00 spent\. It renews on 2028-03-01"):
        send()
    team.members.remove(bob)
    send()
    team.members.add(bob)
    on(3, 1)
    assert send().status == "queued"


def test_every_budget_must_hold_and_joining_a_group_brings_its_own(session, send, make_user):
    team, bob = Group.objects.create(name="Team"), make_user()
    team.members.add(bob)
    Budget.objects.create(user=session.user, period="month", amount=100)
    Budget.objects.create(group=team, period="day", amount=5)
    spend(5, bob, session.agent)
    send()
    team.members.add(session.user)
    with pytest.raises(BudgetUsedUp, match="daily budget of the group Team"):
        send()


def test_a_new_budget_stops_a_running_turn_before_its_next_request(session, send, model):
    model.reply(asking := hold(), call("unknown"))
    turn = send()
    working = loop.submit(worker.work_on(turn.session_id, turn.pk))
    asking.wait()
    Budget.objects.create(agent=session.agent, period="day", amount=1)
    asking.release()
    working.result(60)
    assert "The daily budget of the agent Buyer is used up" in result_of(turn)["error"]
    assert refusals.is_about_budget(result_of(turn)["errorParts"])
    assert len(model.requests) == 1


def test_parallel_turns_overshoot_by_no_more_than_their_requests_in_flight(session, send, model):
    Budget.objects.create(user=session.user, period="day", amount=30)
    model.respond(lambda request: call("unknown"))
    turns = [send() for _ in range(20)]

    async def work_together():
        await asyncio.gather(*(worker.work_on(turn.session_id, turn.pk) for turn in turns))

    loop.run(work_together())
    assert 30 <= total_cost() == len(model.requests) < 30 + len(turns)
    assert all("is used up" in result_of(turn)["error"] for turn in turns)


@pytest.mark.parametrize("half", [{}, {"input_price": Decimal(1)}, {"output_price": Decimal(0)}])
def test_a_model_without_a_price_is_refused_and_a_free_one_never(session, send, work, model, api_as, half):
    ModelCard.objects.update(**{"model": "home-made", "input_price": None, "output_price": None} | half)
    queued = send()
    Budget.objects.create(agent=session.agent, period="day", amount=1)
    assert "give it an input and an output price" in result_of(work(queued))["error"]
    refused = api_as(session.user).post(f"/api/session/{session.pk}/turn", {"message": "Hi"}, format="json")
    assert (refused.status_code, "has no known price" in refused.json()["detail"], model.requests) == (409, True, [])
    ModelCard.objects.update(input_price=0, output_price=0)
    spend(1, session.user, session.agent)
    assert (work(send()).status, total_cost()) == ("succeeded", 1)


def test_a_sub_agent_spends_within_the_limits_above_it_and_counts_once(session, send, work):
    top, middle = (Agent.objects.create(name=name, code=name) for name in ("top", "middle"))
    above = [top.pk, middle.pk]
    work(send(agents_above=above)), work(send(agents_above=[session.agent_id]))
    holders = [{"agent": top}, {"agent": middle}, {"agent": session.agent}, {"user": session.user}]
    assert ([Budget(period="day", **holder).spent for holder in holders], total_cost()) == ([1, 1, 2, 2], 2)
    Agent.objects.filter(pk=middle.pk).update(tokens_per_day=120)
    with pytest.raises(BudgetUsedUp, match="middle has used the daily limit of 120 tokens"):
        send(agents_above=above)
    Budget.objects.create(agent=top, period="day", amount=1)
    with pytest.raises(BudgetUsedUp, match="budget of the agent top"):
        send(agents_above=above)
    assert work(send()).status == "succeeded"


def test_an_agents_budget_stops_the_sub_agent_that_it_asked_and_knows_its_models(session, send, work, model, card):
    clerk = Agent.objects.create(name="Clerk", code="clerk", model=card)
    set_subagents(session.agent, [clerk])
    Policy.objects.create(effect="ALLOW", tool_name="*")
    budget = Budget.objects.create(agent=session.agent, period="day", amount=3)
    model.reply(call("ask_clerk", {"message": "Count"}))
    model.respond(lambda request: call("unknown"))
    parent = work(send())
    child = work(Turn.objects.get(session__agent=clerk))
    for turn in (child, work(parent)):
        assert "budget of the agent Buyer is used up" in result_of(turn)["error"]
    assert (len(model.requests), total_cost(), Unpriced().under([budget])) == (3, 3, [])
    clerk.model = ModelCard.objects.create(**model.fields(model="home-made"))
    clerk.save()
    assert Unpriced().under([budget]) == [clerk.model]


def test_a_turn_that_no_budget_covers_reads_neither_budgets_nor_usage(send, work, make_user, monkeypatch):
    Budget.objects.create(user=make_user(), period="day", amount=1)
    work(send())
    monkeypatch.delattr(refusals, "check")
    with CaptureQueriesContext(connection) as queries:
        turn = send()
    assert not [query for query in queries if "budget" in query["sql"]]
    assert work(turn).status == "succeeded"
