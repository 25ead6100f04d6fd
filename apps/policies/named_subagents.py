"""Rules go on covering a sub-agent whose code changes, although its tool's name changes with it."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.utils.translation import gettext as _

from apps.core.db import change_tracking
from apps.policies.guardrails import lock_for_change
from apps.policies.models import Policy
from apps.policies.rules import name_matches
from apps.servers.models import Tool


def follow_code(tool: Tool, new_name: str, **_kwargs: Any) -> None:
    """A rule that names the tool exactly is rewritten. Any other that would lose it refuses the change."""
    for policy in Policy.objects.filter(Q(server=None) | Q(server=tool.server_id)).order_by("pk"):
        if not name_matches(policy.tool_name, tool.name):
            continue
        is_named = policy.tool_name == tool.name
        is_quoted = any(tool.name in source for source in policy.expressions.values())
        if is_quoted or not (is_named or name_matches(policy.tool_name, new_name)):
            message = _("The agent's code cannot be changed, because rule %(id)d, “%(text)s”, depends on it.")
            raise PermissionDenied(message % {"id": policy.pk, "text": policy.text})
        if is_named:
            lock_for_change(policy, change_tracking.actor())
            policy.tool_name = new_name
            policy.save()
