"""The second step: what guardrails and rules say."""

from apps.audit.endings import Status
from apps.gateway import access
from apps.gateway.call import Call, Refusal
from apps.policies import rules


def decide(call: Call) -> Refusal | None:
    person, agent, tool = call.admitted
    facts = access.facts(person, agent, tool, call.arguments.value, call.time)
    call.decision = rules.decide(call.snapshot.rules_for(agent, tool), facts)
    return Refusal(Status.DENIED, call.decision.reason) if call.decision.effect == rules.DENY else None
