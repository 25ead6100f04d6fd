"""Saves rules, and copies them with their agent."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from apps.accounts.models import User
from apps.agents.models import Agent
from apps.policies.guardrails import lock_for_change
from apps.policies.models import Policy


@transaction.atomic
def save_rule(policy: Policy, *, user: User | None) -> None:
    """Store a rule that has passed `full_clean`. Whoever makes it a guardrail is its author while it stays one."""
    stored = lock_for_change(policy, user)
    if not policy.guardrail:
        policy.author = None
    else:
        policy.author = stored.author if stored and stored.guardrail else user
    policy.save()


@transaction.atomic
def switch_rules(policies: QuerySet[Policy], *, enabled: bool, user: User) -> None:
    """All of them or none."""
    for policy in Policy.objects.filter(pk__in=policies.values("pk")).select_for_update(no_key=True).order_by("pk"):
        policy.enabled = enabled
        save_rule(policy, user=user)


def copy_rules(original: Agent, copy: Agent, **_: Any) -> None:
    """Guardrails keep their authors, or copying an agent would be a way round them."""
    for policy in Policy.objects.filter(agent=original).order_by("pk"):
        policy.pk, policy._state.adding, policy.agent = None, True, copy
        policy.save()
