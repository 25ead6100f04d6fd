"""The part that each rule played in one decision."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.policies.conditions import ConditionError
from apps.policies.rules import Decision, Facts, Rule


class Part(models.TextChoices):
    WON = "won", _("Decides")
    BEATEN = "beaten", _("Beaten")
    UNMATCHED = "unmatched", _("Condition is false")


@dataclass(frozen=True, slots=True)
class Step:
    rule: Rule
    part: Part
    # Why its condition could not be evaluated. This may quote the arguments.
    error: str | None

    @property
    def rank(self) -> str:
        return self.rule.rank.name.lower()


def trace(covering: Iterable[Rule], facts: Facts, decision: Decision) -> list[Step]:
    """Unlike `decide`, this evaluates every condition, to show which rules the winner beat."""
    return [_step(rule, facts, decision) for rule in covering]


def _step(rule: Rule, facts: Facts, decision: Decision) -> Step:
    matched = Part.WON if rule in decision.rules else Part.BEATEN
    try:
        holds = rule.condition is None or rule.condition.evaluate(facts)
    except ConditionError as error:
        return Step(rule, matched, str(error))
    return Step(rule, matched if holds else Part.UNMATCHED, None)
