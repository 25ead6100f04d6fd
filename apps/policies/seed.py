"""The sample agents' rules, with which a newcomer sees an approval within a minute."""

from typing import Any

from django.db import transaction

from apps.agents.models import Agent
from apps.agents.seed import SAMPLE
from apps.core.models import once
from apps.policies.models import Policy
from apps.policies.reasons import Why
from apps.servers.models import McpServer

RULES = [
    (Policy.Effect.ALLOW, "args.amount <= 1000", Why.SAMPLE_SMALL_PAYMENT.value),
    (Policy.Effect.APPROVAL, "args.amount > 1000", Why.SAMPLE_LARGE_PAYMENT.value),
]


@transaction.atomic
def create_rules(**_: Any) -> None:
    if once("rules:sample") and (agent := Agent.objects.filter(code=SAMPLE["code"]).first()):
        server = McpServer.objects.get(code="samples")
        for effect, condition, reason in RULES:
            agent.policies.create(
                server=server, tool_name="pay_supplier", effect=effect, condition=condition, reason=reason
            )


def create_demo_rule(agent: Agent, mailbox: McpServer) -> None:
    agent.policies.create(
        server=mailbox,
        tool_name="*",
        effect=Policy.Effect.ALLOW,
        condition="tool.guarded",
        reason=Why.SAMPLE_GUARDED.value,
    )
