from collections.abc import Iterable
from typing import Any

from django.db.models.signals import pre_delete
from django.dispatch import receiver

from apps.accounts.models import User
from apps.accounts.signals import access_ended
from apps.agents.models import Agent
from apps.agents.reasons import Why as WhyNoAccess
from apps.approvals import actions
from apps.approvals.models import Approval, Grant
from apps.approvals.reasons import Why
from apps.audit.signals import payloads_dropped
from apps.servers.signals import definition_changed
from apps.waits.actions import cancel_waits


@receiver(definition_changed)
def end_approvals_and_grants_of_tools(server_id: int, tool_ids: list[int] | None = None, **kwargs: Any) -> None:
    tools: dict[str, Any] = {} if tool_ids is None else {"record__tool_id__in": tool_ids}
    cancel_waits(Why.APPROVAL_OUTDATED(), only=Approval, record__server_id=server_id, **tools)
    # A person said yes to the tool as it was. After the approvals, so that none can still make a grant.
    personal = Grant.objects.filter(user__isnull=False, tool__server_id=server_id)
    (personal if tool_ids is None else personal.filter(tool__in=tool_ids)).delete()


@receiver(pre_delete, sender=Agent)
def cancel_approvals_of_agent(instance: Agent, **kwargs: Any) -> None:
    cancel_waits(WhyNoAccess.AGENT_DELETED(), only=Approval, record__agent_id=instance.pk)


@receiver(access_ended)
def end_waits_and_grants_of_user(user: User, **kwargs: Any) -> None:
    # A turn's waits end with the turn, whose locks come first.
    cancel_waits(WhyNoAccess.CALLER_GONE(), requester_id=user.pk, turn_id=None)
    Grant.objects.filter(user=user).delete()


@receiver(payloads_dropped)
def drop_comments(record_ids: Iterable[int], **kwargs: Any) -> None:
    actions.drop_comments(record_ids)
