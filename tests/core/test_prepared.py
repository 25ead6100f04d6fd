import pytest
from django.db.models import F
from django.utils import timezone

from apps.agents.models import Agent
from apps.core.db.prepared import Among, Param, Query
from apps.providers.models import ModelCard


def test_a_query_reads_what_the_orm_would_each_time_with_its_own_values(db):
    card = ModelCard.objects.create(name="Card", provider="anthropic", model="any", api_key="secret")
    with_card = Agent.objects.create(name="One", code="one", model=card)
    without = Agent.objects.create(name="Two", code="two")
    agents = Query(lambda: Agent.objects.select_related("model").filter(Among(F("pk"), Param("ids"))))

    (found,) = agents(ids=[with_card.pk])
    assert (found.code, found.created_at, found.model.api_key) == ("one", with_card.created_at, "secret")
    assert [(agent.code, agent.model) for agent in agents(ids=[without.pk])] == [("two", None)]


def test_a_query_refuses_a_time_that_would_be_frozen_into_it(db):
    with pytest.raises(AssertionError, match="never move"):
        Query(lambda: Agent.objects.filter(created_at__lt=timezone.now()))()
