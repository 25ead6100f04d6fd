"""Things about a valid rule that its author may not expect."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Q
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.policies.conditions import VARIABLES
from apps.policies.models import Policy
from apps.policies.outranked_denials import exceptions_to, outranked_denials
from apps.policies.rule_problems import verdicts
from apps.policies.rules import APPROVAL, DENY, Facts, Reading, Rule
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
            opposed = opposed.may_cover(rule.tool_name)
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


def _too_few_approvers(policy: Policy) -> Iterator[str]:
    active, group, needed = User.objects.filter(is_active=True), policy.approver_group, policy.approvals_needed
    if policy.effect == APPROVAL and group:
        members = active.filter(groups=group).count()
        if members < needed:
            message = _("“%(group)s” has too few active members to approve a call: %(count)d of the %(needed)d needed.")
            yield message % {"group": group, "count": members, "needed": needed}
        elif members == needed > 1:
            yield _("This rule needs all of “%s”, so a member's own call could never be approved.") % group
    # The requester is one of them.
    elif needed > 1 and active.filter(Q(is_approver=True) | Q(is_superuser=True)).count() + 1 < needed:
        yield _("There are too few Approvers and superusers for a call to be approved.")


def reached_tools(policy: Policy, tools: list[Tool]) -> list[Tool]:
    """Of the covered tools, those that are left by a condition on the tool alone, such as on its labels."""
    rule = Rule.of(policy)
    if rule.condition is None or rule.condition.uses & VARIABLES.keys() != {"tool"}:
        return tools
    return [tool for tool in tools if rule.read_condition(Facts.only(tool=tool)) is not Reading.FALSE]


def warnings_for(policy: Policy, tools: list[Tool]) -> list[str]:
    """`tools` are those that the rule covers."""
    uncovered = [] if tools else [_("No known tool has this name. The rule will apply if one appears.")]
    return [*Standing.of(policy).warnings(), *_too_few_approvers(policy), *uncovered, *doubts_about(policy, tools)]


def doubts_about(policy: Policy, tools: list[Tool]) -> list[str]:
    """What may be wrong in its condition or sum, and what is wrong in one that was stored before it was found so."""
    found = verdicts(policy, tools).values()
    return list(dict.fromkeys(text for verdict in found for text in (verdict.problem, *verdict.warnings) if text))
