"""Only its author or a superuser may change or remove a guardrail.

The receivers guard the routes that do not know of rules, such as deleting an agent. They judge the user of the request.
"""

from collections.abc import Callable, Iterable
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.agents.models import Agent
from apps.core.db import change_tracking
from apps.policies.conditions import VARIABLES, Facts, ToolFacts, compile_condition
from apps.policies.language.syntax import Node, parse
from apps.policies.models import Policy
from apps.policies.rules import Reading, Rule, name_matches
from apps.servers.models import Tool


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
    if raw or (old := _stored(instance, "code")) in (None, instance.code):
        return
    codes = old, instance.code
    _refuse_escape(
        Policy.objects.filter(Q(agent=None) | Q(agent=instance), guardrail=True),
        "agent",
        [[Facts.only(agent_code=code) for code in codes]],
        lambda nodes: _names_agent(nodes, codes),
        _("The agent's code cannot be changed, because a guardrail's condition depends on it."),
    )


def check_tool_labels(instance: Tool, raw: bool = False, **_kwargs: Any) -> None:
    if raw or (old := _stored(instance, "labels")) in (None, instance.labels):
        return
    changed = {*old} ^ {*instance.labels}
    guardrails = Policy.objects.filter(Q(server=None) | Q(server=instance.server_id), guardrail=True)
    _refuse_escape(
        [policy for policy in guardrails if name_matches(policy.tool_name, instance.name)],
        "tool",
        # As read-only and as not, since an operator can switch that before and after.
        [
            [
                Facts.only(tool=ToolFacts(instance.name, read_only, labels, instance.is_guarded))
                for labels in (old, instance.labels)
            ]
            for read_only in (False, True)
        ],
        lambda nodes: _names_label(nodes, changed),
        _("The labels of %s cannot be changed in this way, because a guardrail depends on them.") % instance,
    )


def _stored(row: Agent | Tool, column: str) -> Any:
    """None where there is nothing to guard: the row is new, or whoever saves it may change every guardrail."""
    user = change_tracking.actor()
    if row.pk is None or user is None or user.is_superuser:
        return None
    return type(row).objects.filter(pk=row.pk).values_list(column, flat=True).first()


def _refuse_escape(
    guardrails: Iterable[Policy],
    variable: str,
    trials: list[list[Facts]],
    is_named: Callable[[list[Node]], bool],
    message: str,
) -> None:
    """Refuses a change of what `variable` holds that could take calls out of someone else's guardrail.

    A condition that reads nothing else is tried on each pair of facts, before and after.
    Other conditions, and the sums of quotas, go by what they name.
    """
    for policy in guardrails:
        for field, source in policy.expressions.items():
            reads = compile_condition(source).uses & VARIABLES.keys()
            if variable not in reads or may_change(change_tracking.actor(), policy):
                continue
            if field == "condition" and reads == {variable}:
                read = Rule.of(policy).read_condition
                escapes = any(read(old) is not Reading.FALSE and read(new) is Reading.FALSE for old, new in trials)
            else:
                escapes = (tree := parse(source)) is None or is_named(list(tree.walk()))
            if escapes:
                raise PermissionDenied(f"{message} {refusal(policy)}")


def _names_agent(nodes: list[Node], codes: Iterable[str]) -> bool:
    return any(node.may_single_out(*codes) for node in nodes)


def _names_label(nodes: list[Node], labels: set[str]) -> bool:
    """Reading the labels in any other way than `"word" in tool.labels`, such as counting them, names them all."""
    words = {node.parts[1]: node.parts[0].value for node in nodes if node.name == "in" and node.parts[0].value}
    reads = [node for node in nodes if node.key not in ("name", "readOnly") and node.parts]
    return any(node not in words or words[node] in labels for node in reads if node.parts[0].is_variable("tool"))
