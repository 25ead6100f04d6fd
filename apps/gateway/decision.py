"""The second step: what guardrails and rules say."""

from apps.audit.endings import Status
from apps.gateway import access, effort, spending
from apps.gateway.call import Call, Refusal
from apps.policies import explain, rules


def decide(call: Call, seconds: float) -> Refusal | None:
    person, agent, tool = call.admitted
    facts = access.facts(person, agent, tool, call.arguments.value, call.time, call.trail)
    facts.spent, facts.is_hurried = call.spent, seconds <= effort.INLINE_SECONDS
    call.decision = rules.decide(call.covering, facts)
    if call.decision.effect == rules.DENY:
        # Why a condition failed, such as on a relative path, lets a model put its call right.
        (step,) = explain.trace(call.decision.rules, facts, call.decision)
        return Refusal(Status.DENIED, call.decision.reason, step.error or "", is_temporary=step.rule.quota is not None)
    if call.spent:
        call.charges = spending.charges(call, facts, call.decision)
    return None
