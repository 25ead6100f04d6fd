"""Calls of the call log, as rules see them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from django.db.models import Case, Q, QuerySet, Value, When
from django.db.models.functions import Coalesce, Now
from django.db.models.lookups import LessThanOrEqual

from apps.audit.endings import Status
from apps.audit.models import CallRecord
from apps.core.db.excerpts import LISTED_BYTES, stored_bytes
from apps.core.tool_names import SUBAGENTS
from apps.flow.trail import Trail
from apps.policies.conditions import NO_TOOL, ToolFacts
from apps.policies.rules import Facts, Rule
from apps.servers.models import Tool

# What a quota counts.
MAY_HAVE_RUN = (Status.STARTED, Status.SUCCEEDED, Status.UNKNOWN)
# A call that was held ran some time after it was recorded, and before it was finished.
RAN_AT = Case(When(approval_id=None, then="created_at"), default=Coalesce("finished_at", Now()))

COLUMNS = (
    *("id", "call_id", "created_at", "status", "caller_id", "caller_name", "caller_groups", "agent_id", "agent_code"),
    *("server_id", "server_code", "kind", "tool_id", "tool_name", "read_only", "short_arguments"),
)
# Rows are read by the hundred, so long arguments are left for a query of their own.
SHORT_ARGUMENTS = Case(When(LessThanOrEqual(stored_bytes("arguments"), LISTED_BYTES), then="arguments"))


def covered_by(rule: Rule) -> Q:
    scope = {"agent_id": rule.agent_id, "server_id": rule.server_id}
    pattern = ".*".join(map(re.escape, rule.tool_name.split("*")))
    name = Q(tool_name__regex=f"^{pattern}$") if "*" in rule.tool_name else Q(tool_name=rule.tool_name)
    return name & Q(**{column: value for column, value in scope.items() if value})


class Reader:
    """A record does not keep its tool's labels and flow, so today's stand in for them."""

    def __init__(self) -> None:
        tools = Tool.of_any_kind.labelled()
        self._today = {tool.pk: ToolFacts("", False, tool.labels, tool.is_guarded) for tool in tools}
        self.checked_tool_ids = {tool.pk for tool in tools if tool.flow_in_force.checks_calls}

    def rows(self, calls: QuerySet[CallRecord], *columns: str, with_arguments: bool = True) -> Iterator[Any]:
        """Streams them, so call it in a transaction."""
        calls = calls.annotate(short_arguments=SHORT_ARGUMENTS if with_arguments else Value(""))
        return calls.values_list(*COLUMNS, *columns, named=True).iterator(chunk_size=500)

    def facts(self, call: Any, arguments: Any, trail: Trail | None) -> Facts:
        today = self._today.get(call.tool_id, NO_TOOL)
        asks_agent = call.server_code == SUBAGENTS
        tool = ToolFacts(call.tool_name, call.read_only, today.labels, today.is_guarded, call.kind, asks_agent)
        return Facts(arguments, call.caller_name, call.caller_groups, call.agent_code, tool, call.created_at, trail)


def arguments_of(call: Any) -> Any:
    """None if the record no longer has them whole."""
    text = call.short_arguments
    if text is None:
        text = CallRecord.objects.filter(pk=call.id).values_list("arguments", flat=True).first() or ""
    try:
        return json.loads(text)
    except ValueError:
        return None
