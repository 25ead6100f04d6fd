"""What a diff must say of a changed rule besides its fields: the denials that stop holding."""

from collections.abc import Iterator
from dataclasses import replace

from apps.manifests.differences import Change
from apps.policies.models import Policy
from apps.policies.outranked_denials import exceptions_to, outranked_denials
from apps.policies.rules import Rule


def added_to(changes: list[Change], before: dict[str, Policy], after: dict[str, Policy]) -> list[Change]:
    """`before` and `after` hold the rules by name."""
    entries = {policy.pk: f"rules.{name}" for name, policy in after.items()}
    enabled = {entries[policy.pk]: Rule.of(policy) for _name, policy in sorted(after.items()) if policy.enabled}
    guardrails = {f"rules.{name}": policy for name, policy in before.items() if policy.guardrail}

    def remarks(change: Change) -> Iterator[str]:
        # A rule that the file only renames is in the diff as deleted, and is still there.
        if (old := guardrails.get(change.entry)) and entries.get(old.pk) in (None, change.entry):
            verb = "removes" if change.sign == "-" else "changes"
            yield f"! This {verb} a guardrail" + (f" that {old.author} set." if old.author else ".")
        if rule := enabled.get(change.entry):
            for denial in outranked_denials(rule, enabled.values()):
                yield f"! It outranks {entries[denial.id]}: {_one_line(denial)}"
            for other in exceptions_to(rule, enabled.values()):
                yield f"! It is no guardrail, so {entries[other.id]} outranks it: {_one_line(other)}"

    return [replace(change, lines=[*change.lines, *remarks(change)]) for change in changes]


def _one_line(rule: Rule) -> str:
    return " ".join(rule.text.split())
