"""Things about a valid rule that its author may not expect."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Q
from django.utils.translation import gettext as _

from apps.accounts.models import Group
from apps.policies.models import Policy
from apps.policies.outranked_denials import exceptions_to, outranked_denials
from apps.policies.rules import ALLOW, DENY, Rule
from apps.policies.syntax import arguments_in, groups_in
from apps.servers.models import Tool


@dataclass(frozen=True)
class Standing:
    """Where a rule, saved or not, stands among the enabled ones."""

    outranks: list[Rule]
    outranked_by: list[Rule]

    @classmethod
    def of(cls, policy: Policy) -> "Standing":
        rule = Rule.of(policy)
        # Only a denial and a milder rule can outrank each other.
        opposed = Policy.objects.exclude(effect=DENY) if rule.effect == DENY else Policy.objects.filter(effect=DENY)
        if "*" not in rule.tool_name:
            # Only to read fewer rules. Whether two overlap is decided below.
            opposed = opposed.filter(Q(tool_name=rule.tool_name) | Q(tool_name__contains="*"))
        others = opposed.exclude(pk=policy.pk).order_by("pk").rules() if policy.enabled else []
        return cls(outranked_denials(rule, others), exceptions_to(rule, others))

    def warnings(self) -> Iterator[str]:
        for denial in self.outranks:
            if denial.agent_id is None:
                message = _("This rule outranks a global denial: rule %(id)d, “%(text)s”.")
            else:
                message = _("This rule outranks a denial for the same agent: rule %(id)d, “%(text)s”.")
            yield message % {"id": denial.id, "text": denial.text}
        for rule in self.outranked_by:
            message = _("This denial is no guardrail, so a rule of higher rank gets past it: rule %(id)d, “%(text)s”.")
            yield message % {"id": rule.id, "text": rule.text}


def warnings_for(policy: Policy, tools: list[Tool]) -> list[str]:
    """`tools` are those that the rule covers."""
    return [*Standing.of(policy).warnings(), *_unknown_names(policy, tools)]


def _unknown_names(policy: Policy, tools: list[Tool]) -> Iterator[str]:
    if not tools:
        yield _("No known tool has this name. The rule will apply if one appears.")
    groups = groups_in(policy.condition)
    for name in sorted(groups - set(Group.objects.filter(name__in=groups).values_list("name", flat=True))):
        yield _("There is no group named “%s”.") % name
    guarded = "".join(policy.condition.split())
    for name in sorted(arguments_in(policy.condition)):
        lacking = [tool.wire_name for tool in tools if name not in _required(tool)]
        if lacking and f"has(args.{name})" not in guarded:
            outcome = _("does not apply") if policy.effect == ALLOW else _("applies")
            yield _(
                "A call of %(tool)s may have no argument %(name)s. The condition then fails and the rule %(outcome)s. "
                "Check the spelling, or test has(args.%(name)s) first."
            ) % {"tool": lacking[0], "name": name, "outcome": outcome}


def _required(tool: Tool) -> list[str]:
    required = tool.input_schema.get("required")
    return required if isinstance(required, list) else []
