from typing import Any

from django.db.models.signals import pre_delete
from django.dispatch import receiver

from apps.accounts.models import User
from apps.accounts.signals import access_ended
from apps.agents.models import Agent
from apps.automations import actions, outcomes
from apps.automations.models import Automation
from apps.automations.reasons import Why
from apps.core.db.transactions import hold_lock
from apps.turns.locks import gate_of


@receiver(access_ended)
def end_with_the_owners_access(user: User, **kwargs: Any) -> None:
    """As with keys: an address is revoked for good, unless single sign-on has only stopped the keys for now."""
    if user.keys_stopped_at:
        return
    hold_lock(gate_of(user.pk))
    for automation in Automation.objects.filter(user=user).select_for_update(no_key=True).order_by("pk"):
        automation.webhook_digest = ""
        if automation.enabled:
            actions.switch_off(automation, Why.AUTOMATION_OWNER_GONE())
        else:
            automation.save()


@receiver(pre_delete, sender=Agent)
def end_with_the_agent(instance: Agent, **kwargs: Any) -> None:
    for automation in instance.automations.filter(enabled=True).select_for_update(no_key=True).order_by("pk"):
        outcomes.give_up(automation, Why.AUTOMATION_LOST_ITS_AGENT())
