"""The models that budgets refuse, so that an administrator hears of them before a user does."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from apps.agents.ask_tools import subagents_of
from apps.agents.models import Agent
from apps.providers import prices
from apps.providers.models import ModelCard
from apps.turns.budgets.models import Budget


class Unpriced:
    """It reads the models once, however many budgets it is asked about."""

    @cached_property
    def _by_agent(self) -> dict[int, ModelCard]:
        cards = {card.pk: card for card in ModelCard.objects.all() if not prices.is_known(card)}
        return {pk: cards[card] for pk, card in Agent.objects.filter(model__in=cards).values_list("pk", "model")}

    def under(self, budgets: Iterable[Budget]) -> list[ModelCard]:
        """People may be given any agent, so their budgets count the models of all. An agent's count its sub-agents'."""
        agent_ids: set[Any] = {budget.agent_id for budget in budgets}
        if not (agent_ids and self._by_agent):
            return []
        unasked = [] if None in agent_ids else list(Agent.objects.filter(pk__in=agent_ids))
        while unasked:
            below = subagents_of(unasked.pop()).exclude(pk__in=agent_ids)
            unasked += below
            agent_ids |= {agent.pk for agent in below}
        cards = {card for pk, card in self._by_agent.items() if pk in agent_ids or None in agent_ids}
        return sorted(cards, key=str)
