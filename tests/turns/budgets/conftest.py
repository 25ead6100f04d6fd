from decimal import Decimal

import pytest
from django.db.models import Sum
from django.utils import timezone

from apps.agents.models import Agent
from apps.providers.models import ModelCard
from apps.turns import actions
from apps.turns.models import DailyUsage, Session
from apps.turns.prompt import Prompt

# The scripted model reports 100 tokens in and 20 out, so each request costs exactly 1.
PRICES = {"input_price": Decimal(5000), "output_price": Decimal(25_000)}


@pytest.fixture
def card(session, model, monkeypatch):
    monkeypatch.setattr("apps.turns.engine.retries.PAUSES", (0, 0, 0))
    session.agent.model = ModelCard.objects.create(**model.fields(**PRICES))
    session.agent.save()
    model.respond(lambda request: "Done.")
    return session.agent.model


@pytest.fixture
def send(session, card):
    """Accepts a turn in a new session, which is like `session` but for these fields."""

    def accept(text="Hi", **fields):
        fields = {"user": session.user, "agent": Agent.objects.get(pk=session.agent_id)} | fields
        return actions.accept_turn(actions.start_session(Session(**fields)), Prompt(text))

    return accept


def spend(cost, user, agent, day=None):
    DailyUsage.objects.create(day=day or timezone.now().date(), user_id=user.pk, agent_id=agent.pk, tokens=1, cost=cost)


def total_cost():
    return DailyUsage.objects.aggregate(cost=Sum("cost", default=0))["cost"]


def result_of(turn):
    return turn.session.events.latest("seq").body
