from typing import Any

from django import template

from apps.accounts.models import User
from apps.approvals.models import Grant

register = template.Library()


@register.inclusion_tag("approvals/own_grants.html")
def own_grants(user: User) -> dict[str, Any]:
    return {
        "grants": Grant.objects.in_force().filter(user=user).select_related("agent", "tool__server").order_by("-pk")
    }
