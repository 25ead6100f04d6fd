"""Which denials a milder rule gets past by its rank. Conditions are not compared, so any overlap of scope counts."""

from collections.abc import Collection

from apps.policies.rules import DENY, Rule, name_matches


def outranked_denials(rule: Rule, others: Collection[Rule]) -> list[Rule]:
    return [denial for denial in others if _outranks(rule, denial)]


def exceptions_to(denial: Rule, others: Collection[Rule]) -> list[Rule]:
    return [rule for rule in others if _outranks(rule, denial)]


def _outranks(rule: Rule, denial: Rule) -> bool:
    return (
        denial.effect == DENY != rule.effect
        and not (rule.guardrail or denial.guardrail)
        and rule.rank > denial.rank
        and _may_be_the_same(rule.agent_id, denial.agent_id)
        and _may_be_the_same(rule.server_id, denial.server_id)
        and _names_overlap(rule.tool_name, denial.tool_name)
    )


def _may_be_the_same(one: int | None, other: int | None) -> bool:
    return one is None or other is None or one == other


def _names_overlap(one: str, other: str) -> bool:
    """Whether some tool, existing or not, could be covered by both."""
    if "*" not in one or "*" not in other:
        return name_matches(one, other) or name_matches(other, one)
    # The stars take up whatever lies between, so only the two ends can disagree.
    starts = sorted((pattern.split("*")[0] for pattern in (one, other)), key=len)
    ends = sorted((pattern.split("*")[-1] for pattern in (one, other)), key=len)
    return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])
