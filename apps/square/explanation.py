"""What would become of one call. The gateway judges it as it would a real one, and nothing is recorded or run."""

from dataclasses import dataclass, field, replace
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from apps.accounts.models import User
from apps.accounts.reach import Reach
from apps.agents.models import Agent
from apps.approvals.models import Approval
from apps.approvals.reasons import Why
from apps.core import jsontext, loop, wordings
from apps.gateway import access, holds, pipeline, snapshot
from apps.gateway.context import CallContext
from apps.gateway.operation import Operation
from apps.gateway.passage import Passage
from apps.gateway.reasons import Why as WhyRuns
from apps.policies.explain import Part, QuotaUse, Step, quota_uses, trace
from apps.policies.rules import ALLOW, APPROVAL, DENY
from apps.square.outlook import is_bound

HELD_FOR: dict[str | None, str] = {
    Approval.Cause.CHANGED: Why.HELD_AS_CHANGED(),
    Approval.Cause.IN_DOUBT: Why.HELD_IN_DOUBT(),
}


class Fate(models.TextChoices):
    RUNS = "runs"
    HELD = "held"
    DENIED = "denied"
    INVALID = "invalid"


@dataclass(frozen=True)
class Explanation:
    fate: Fate
    effect: str
    reason: str
    detail: str = ""
    policy_id: int | None = None
    approver_group_id: int | None = None
    approver_group_ids: tuple[int, ...] = ()
    approvers: dict[int | None, int] = field(default_factory=dict)
    guarded: bool = False
    grant: str | None = None
    rules: tuple[Step, ...] = ()
    quotas: tuple[QuotaUse, ...] = ()

    @property
    def reason_parts(self) -> list[wordings.Part]:
        return wordings.parts_of(self.reason)

    @property
    def beaten_policy_ids(self) -> list[int]:
        return [step.rule.id for step in self.rules if step.part == Part.BEATEN]


def explain(
    agent: Agent, tool_name: str, arguments: dict[str, Any], *, caller: User | None, viewer: User
) -> Explanation:
    """Without a `caller` the call is the viewer's, as if the agent were shared with them: auditors use none."""
    config = loop.run(snapshot.current())
    if caller is None:
        caller = viewer
        person = replace(config.people[viewer.pk], agents=Reach(everything=True, group_ids=()))
        config = replace(config, people={viewer.pk: person})
    context = CallContext(user_id=caller.pk, agent_id=agent.pk)
    wire_name = _wire_name(config, agent, tool_name)
    call = loop.run(pipeline.judge(config, Passage(context, Operation(wire_name, jsontext.dumps(arguments)))))
    decision, refusal = call.decision, call.refusal
    if decision is None:
        assert refusal is not None
        return Explanation(Fate(refusal.status), DENY, refusal.reason, refusal.detail)

    # Whether someone else's call is in doubt would tell the viewer that its arguments were guessed right.
    if not refusal and (viewer == caller or viewer.sees_all_payloads) and holds.is_in_doubt(call):
        call.cause = Approval.Cause.IN_DOUBT
    if refusal:
        fate, effect, reason = Fate(refusal.status), decision.effect, refusal.reason
    elif call.cause in HELD_FOR:
        fate, effect, reason = Fate.HELD, APPROVAL, HELD_FOR[call.cause]
    elif call.is_granted:
        fate, effect, reason = Fate.RUNS, ALLOW, WhyRuns.GRANTED_FOR_RULE() if decision.rule else WhyRuns.GRANTED()
    else:
        fate, effect, reason = Fate.HELD if call.cause else Fate.RUNS, decision.effect, decision.reason
    facts = access.facts(*call.admitted, call.arguments.value, call.time)
    facts.spent, covering = call.spent, config.rules_for(call.admitted.agent, call.admitted.tool)
    return Explanation(
        fate,
        effect,
        reason,
        detail=refusal.detail if refusal else "",
        policy_id=decision.rule.id if decision.rule else None,
        approver_group_id=decision.rule.approver_group_id if decision.rule else None,
        approver_group_ids=tuple(sorted(decision.approver_group_ids)),
        approvers=decision.approvers,
        guarded=decision.guarded,
        grant=call.grant if call.is_granted else None,
        rules=tuple(trace(covering, facts, decision)),
        quotas=tuple(quota_uses(covering, facts)),
    )


def _wire_name(config: snapshot.Snapshot, agent: Agent, name: str) -> str:
    """A tool's own name serves too, where it can mean only one."""
    if name in config.tools:
        return name
    named = [tool for tool in config.tools.values() if tool.name == name]
    entry = config.agents.get(agent.pk)
    named = [tool for tool in named if entry and is_bound(entry, tool)] or named
    if len(named) == 1:
        return named[0].wire_name
    choices = ", ".join(tool.wire_name for tool in named[:10])
    raise ValidationError({"tool": f"Name one of these: {choices}." if named else "There is no tool of this name."})
