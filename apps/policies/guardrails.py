"""Only its author or a superuser may change or remove a guardrail.

The receivers guard the routes that do not know of rules, such as deleting an agent. They judge the user of the request.
"""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.agents.models import Agent
from apps.core.db import change_tracking
from apps.policies.models import Policy
from apps.policies.syntax import names_agent


def may_change(user: User | None, policy: Policy) -> bool:
    """`user` is None for commands that run with the database's own credentials."""
    return not policy.guardrail or user is None or user.is_superuser or user.pk == policy.author_id


def refusal(policy: Policy) -> str:
    if policy.author:
        message = _("Rule %(id)d, “%(text)s”, can be changed or removed only by %(author)s or a superuser.")
    else:
        message = _("Rule %(id)d, “%(text)s”, can be changed or removed only by a superuser.")
    return message % {"id": policy.pk, "text": policy.text, "author": policy.author}


def lock_for_change(policy: Policy, user: User | None) -> Policy | None:
    """The stored rule, which may have become a guardrail since `policy` was read."""
    stored = Policy.objects.select_for_update(no_key=True).filter(pk=policy.pk).first() if policy.pk else None
    if stored and not may_change(user, stored):
        raise PermissionDenied(refusal(stored))
    return stored


def check_deletion(instance: Policy, **_kwargs: Any) -> None:
    lock_for_change(instance, change_tracking.actor())


def check_agent_code(instance: Agent, raw: bool = False, **_kwargs: Any) -> None:
    """A new code could take an agent out of a guardrail's condition, or into its exception."""
    user = change_tracking.actor()
    if raw or user is None or instance.pk is None:
        return
    old = Agent.objects.filter(pk=instance.pk).values_list("code", flat=True).first()
    if old is None or old == instance.code:
        return
    for policy in Policy.objects.filter(Q(agent=None) | Q(agent=instance), guardrail=True).order_by("pk"):
        if not may_change(user, policy) and any(names_agent(policy.condition, code) for code in (old, instance.code)):
            message = _("The agent's code cannot be changed, because a guardrail's condition depends on it.")
            raise PermissionDenied(f"{message} {refusal(policy)}")
