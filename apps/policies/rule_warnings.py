"""Things about a valid rule that its author may not expect."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Q
from django.utils.translation import gettext as _

from apps.policies.models import Policy
from apps.policies.outranked_denials import exceptions_to, outranked_denials
from apps.policies.rules import DENY, Rule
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
    uncovered = [] if tools else [_("No known tool has this name. The rule will apply if one appears.")]
    return [*Standing.of(policy).warnings(), *uncovered, *doubts_about(policy, tools)]


def doubts_about(policy: Policy, tools: list[Tool]) -> list[str]:
    """What may be wrong in its condition or sum, and what is wrong in one that was stored before it was found so."""
    verdicts = policy.verdicts(tools).values()
    return list(dict.fromkeys(text for verdict in verdicts for text in (verdict.problem, *verdict.warnings) if text))
