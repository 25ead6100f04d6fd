"""Which logged calls a change of rules would decide differently."""

import json
import operator
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache, reduce
from typing import Any

from django.db import transaction
from django.db.models import Case, Max, Q, QuerySet, When
from django.db.models.lookups import LessThanOrEqual

from apps.accounts.models import User
from apps.audit.models import CallRecord
from apps.core.db.excerpts import LISTED_BYTES, stored_bytes
from apps.core.errors import Overloaded
from apps.policies.models import Policy
from apps.policies.rules import Decision, Facts, Rule, decide, rules_for

MAX_SAMPLES = 50
MAX_SAMPLE_ARGUMENTS = 4000
MAX_SECONDS = 30
COLUMNS = (
    *("id", "created_at", "caller_id", "caller_name", "caller_groups", "agent_id", "agent_code"),
    *("server_id", "server_code", "tool_name", "read_only", "short_arguments"),
)
# Rows are read by the hundred, so long arguments are left for a query of their own.
SHORT_ARGUMENTS = Case(When(LessThanOrEqual(stored_bytes("arguments"), LISTED_BYTES), then="arguments"))

# A replay competes with live calls for the interpreter.
_slots = threading.BoundedSemaphore(2)


@dataclass(frozen=True, slots=True)
class Verdict:
    effect: str
    # None for the default, and for a rule that is only proposed.
    policy_id: int | None
    proposed: bool
    approver_group_id: int | None
    approver_group_ids: list[int]


@dataclass(frozen=True, slots=True)
class Sample:
    call_log_id: int
    created_at: datetime
    caller_name: str
    agent_code: str
    server_code: str
    tool_name: str
    arguments: Any
    before: Verdict
    after: Verdict


@dataclass
class Report:
    examined: int = 0
    changed: int = 0
    # Calls whose decision turns on arguments that the viewer may not read, or that retention has dropped.
    withheld: int = 0
    complete: bool = True
    samples: list[Sample] = field(default_factory=list)
    effects: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def transitions(self) -> list[dict[str, Any]]:
        return [{"before": old, "after": new, "count": count} for (old, new), count in self.effects.most_common()]


def replay(*, add: Sequence[Policy], remove: Collection[int], since: datetime | None, viewer: User) -> Report:
    """Compares today's rules with the changed ones, on each call's facts as they were recorded. Saves nothing."""
    calls = CallRecord.objects.exclude(effect="")
    calls = calls.filter(pk__lte=calls.aggregate(last=Max("pk"))["last"] or 0)
    if since:
        calls = calls.filter(created_at__gte=since)
    comparison = Comparison(add, remove, viewer)
    report = comparison.report
    deadline = time.monotonic() + MAX_SECONDS
    with _slot(), transaction.atomic():
        rows = comparison.candidates(calls).annotate(short_arguments=SHORT_ARGUMENTS).values_list(*COLUMNS, named=True)
        for call in rows.iterator(chunk_size=500):
            if time.monotonic() > deadline:
                calls, report.complete = calls.filter(pk__gt=call.id), False
                break
            comparison.examine(call)
        report.examined = calls.count() - report.withheld
    return report


class Comparison:
    def __init__(self, add: Sequence[Policy], remove: Collection[int], viewer: User) -> None:
        self.viewer, self.report = viewer, Report()
        self.before = Policy.objects.rules()
        first_free = max((rule.id for rule in self.before), default=0) + 1
        added = [replace(Rule.of(policy), id=first_free + index) for index, policy in enumerate(add) if policy.enabled]
        self.proposed = {rule.id for rule in added}
        self.after = [rule for rule in self.before if rule.id not in remove] + added
        self.differing = set(self.before) ^ set(self.after)
        self.covering = lru_cache(maxsize=4096)(self._covering)

    def candidates(self, calls: QuerySet[CallRecord]) -> QuerySet[CallRecord]:
        """Newest first. The calls that are left out cannot change, so their payloads are never read."""
        scopes = {
            (rule.agent_id, rule.server_id, None if "*" in rule.tool_name else rule.tool_name)
            for rule in self.differing
        }
        names = ("agent_id", "server_id", "tool_name")
        # `id__gt` stands for "every call": an empty Q would vanish from the disjunction.
        tests = [Q(id__gt=0, **{n: value for n, value in zip(names, scope, strict=True) if value}) for scope in scopes]
        return calls.filter(reduce(operator.or_, tests)).order_by("-pk") if tests else calls.none()

    def examine(self, call: Any) -> None:
        before, after, needs_arguments = self.covering(call.agent_id, call.server_id, call.tool_name)
        if before == after:
            return
        readable = self.viewer.sees_all_payloads or call.caller_id == self.viewer.pk
        # Even a count would let a condition such as args.token.startsWith("a") spell out a payload.
        arguments = _parse(_whole_arguments(call)) if readable and needs_arguments else None
        if needs_arguments and arguments is None:
            self.report.withheld += 1
            return
        facts = Facts(
            arguments,
            call.caller_name,
            call.caller_groups,
            call.agent_code,
            call.tool_name,
            call.read_only,
            call.created_at,
        )
        old, new = decide(before, facts), decide(after, facts)
        if (old.effect, old.approver_group_ids) != (new.effect, new.approver_group_ids):
            self._note(call, old, new, readable)

    def _covering(self, agent_id: int, server_id: int, name: str) -> tuple[tuple[Rule, ...], tuple[Rule, ...], bool]:
        before = rules_for(self.before, agent_id=agent_id, server_id=server_id, tool_name=name)
        after = rules_for(self.after, agent_id=agent_id, server_id=server_id, tool_name=name)
        return before, after, any(rule.reads_arguments for rule in before + after)

    def _note(self, call: Any, old: Decision, new: Decision, readable: bool) -> None:
        self.report.changed += 1
        self.report.effects[old.effect, new.effect] += 1
        if len(self.report.samples) < MAX_SAMPLES:
            shown = readable and call.short_arguments and len(call.short_arguments) <= MAX_SAMPLE_ARGUMENTS
            self.report.samples.append(
                Sample(
                    *(call.id, call.created_at, call.caller_name, call.agent_code, call.server_code, call.tool_name),
                    arguments=_parse(call.short_arguments) if shown else None,
                    before=_verdict(old, proposed=False),
                    after=_verdict(new, proposed=new.rule is not None and new.rule.id in self.proposed),
                )
            )


def _verdict(decision: Decision, *, proposed: bool) -> Verdict:
    policy_id = decision.rule.id if decision.rule and not proposed else None
    group_id = decision.rule.approver_group_id if decision.rule else None
    return Verdict(decision.effect, policy_id, proposed, group_id, sorted(decision.approver_group_ids))


def _whole_arguments(call: Any) -> str:
    if call.short_arguments is not None:
        return call.short_arguments
    return CallRecord.objects.filter(pk=call.id).values_list("arguments", flat=True).first() or ""


def _parse(arguments: str) -> Any:
    try:
        return json.loads(arguments)
    except ValueError:
        return None


@contextmanager
def _slot() -> Iterator[None]:
    if not _slots.acquire(blocking=False):
        raise Overloaded("Two replays are running already.", retry_after=5)
    try:
        yield
    finally:
        _slots.release()
