"""One side of a replay: a set of rules, with the totals that its quotas would have reached."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from apps.audit.endings import Status
from apps.policies.grant_kinds import GrantKind
from apps.policies.logged_calls import MAY_HAVE_RUN
from apps.policies.rules import ALLOW, APPROVAL, DENY, Facts, Rule, decide

KEPT_FROM_RUNNING = (Status.DENIED, Status.REJECTED, Status.PENDING_APPROVAL, Status.CANCELLED)


@dataclass(frozen=True, slots=True)
class Verdict:
    effect: str
    # None for the default, and for a rule that is only proposed.
    policy_id: int | None
    proposed: bool
    approver_group_id: int | None
    approvers: dict[int | None, int]
    guarded: bool
    granted: bool
    held_by_flow: bool = False

    @property
    def approver_group_ids(self) -> list[int]:
        return sorted(filter(None, self.approvers))


HELD_BY_FLOW = Verdict(APPROVAL, None, False, None, {None: 1}, guarded=False, granted=False, held_by_flow=True)


class SlidingTotal:
    def __init__(self) -> None:
        self._charges: deque[tuple[datetime, Decimal]] = deque()
        self._sum = Decimal(0)

    def add(self, at: datetime, amount: Decimal) -> None:
        self._charges.append((at, amount))
        self._sum += amount

    def after(self, start: datetime) -> Decimal:
        while self._charges and self._charges[0][0] <= start:
            self._sum -= self._charges.popleft()[1]
        return self._sum


class RuleSet:
    def __init__(self, saved: list[Rule], proposed: Sequence[Rule] = ()) -> None:
        self.rules, self._proposed = [*saved, *proposed], {rule.id for rule in proposed}
        self._totals: dict[tuple[int, int], SlidingTotal] = defaultdict(SlidingTotal)

    def take(
        self, covering: tuple[Rule, ...], call: Any, facts: Facts, grant: GrantKind | None, *, as_it_was: bool
    ) -> Verdict:
        """Decide the call, and add it to the totals if it would have run, or `as_it_was` if it did."""
        totals = [
            (rule, rule.quota.window, self._totals[rule.id, rule.quota.account(call.caller_id, call.agent_id)])
            for rule in covering
            if rule.quota
        ]
        facts.spent = {rule.id: total.after(call.created_at - window) for rule, window, total in totals}
        verdict = self._verdict(covering, facts, grant)
        if call.has_objections and verdict.effect == ALLOW:
            verdict = HELD_BY_FLOW
        if totals and (call.status in MAY_HAVE_RUN if as_it_was else _would_have_run(call, verdict)):
            for rule, _, total in totals:
                total.add(call.created_at, rule.charge(facts))
        return verdict

    def _verdict(self, covering: tuple[Rule, ...], facts: Facts, grant: GrantKind | None) -> Verdict:
        decision = decide(covering, facts)
        if grant and grant.answers(decision):
            return Verdict(ALLOW, None, False, None, {}, guarded=False, granted=True)
        rule = decision.rule
        proposed = rule is not None and rule.id in self._proposed
        policy_id, group_id = rule.id if rule and not proposed else None, rule.approver_group_id if rule else None
        return Verdict(decision.effect, policy_id, proposed, group_id, decision.approvers, decision.guarded, False)


def _would_have_run(call: Any, verdict: Verdict) -> bool:
    """People are taken to decide as they did, and tools to fail as they did."""
    if call.status in MAY_HAVE_RUN:
        return verdict.effect != DENY
    return verdict.effect == ALLOW != call.effect and call.status in KEPT_FROM_RUNNING
