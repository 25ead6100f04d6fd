"""One call, as one snapshot sees it. The steps of the pipeline fill it in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from itertools import takewhile
from typing import NamedTuple, Self
from uuid import UUID

from django.utils import timezone

from apps.approvals.models import Approval
from apps.flow.marks import Left
from apps.flow.objections import Objection
from apps.flow.trail import Trail
from apps.gateway.context import CallContext
from apps.gateway.operation import Arguments
from apps.gateway.passage import Passage
from apps.gateway.snapshot import AgentEntry, Person, Snapshot, ToolEntry
from apps.gateway.spending import Share
from apps.policies.rules import Decision, Rule


@dataclass(frozen=True, slots=True)
class Refusal:
    status: str
    # Operators see the reason, so only the detail, which goes to the caller, may quote arguments.
    reason: str
    detail: str = ""
    retry_after: int | None = None
    # It ends by itself or by a resume, however long that takes, and the caller may then come back.
    is_temporary: bool = False
    sign_in_url: str | None = None


class Parties(NamedTuple):
    person: Person
    agent: AgentEntry
    tool: ToolEntry


@dataclass(slots=True)
class Call:
    id: UUID
    passage: Passage
    context: CallContext
    snapshot: Snapshot
    time: datetime
    person: Person | None
    agent: AgentEntry | None
    tool: ToolEntry | None
    workspace_id: int | None = None
    decision: Decision | None = None
    refusal: Refusal | None = None
    # Why it needs approval, if it does.
    cause: Approval.Cause | None = None
    # The grant that answers the decision's hold, as the record names it.
    grant: str = ""
    # By rule id: what other calls have used of each of its quotas.
    spent: dict[int, Decimal] = field(default_factory=dict)
    charges: list[Share] | None = None
    # It is read only where it could change the outcome.
    trail: Trail = Trail()  # noqa: RUF009 - immutable
    objections: Sequence[Objection] = ()
    # What its start adds to the trail.
    marks: Left | None = None

    @classmethod
    def of(cls, config: Snapshot, passage: Passage) -> Self:
        context = passage.context
        person, agent = config.people.get(context.user_id), config.agents.get(context.agent_id)
        tool = config.tools.get(passage.operation.target)
        return cls(passage.call_id, passage, context, config, timezone.now(), person, agent, tool)

    @property
    def admitted(self) -> Parties:
        """For the steps after admission, which has seen that they all exist."""
        assert self.person is not None
        assert self.agent is not None
        assert self.tool is not None
        return Parties(self.person, self.agent, self.tool)

    @property
    def arguments(self) -> Arguments:
        return self.passage.operation.arguments

    @property
    def covering(self) -> tuple[Rule, ...]:
        return self.snapshot.rules_for(self.agent, self.tool) if self.agent and self.tool else ()

    @property
    def quota_rules(self) -> list[Rule]:
        return [rule for rule in takewhile(lambda rule: rule.guardrail, self.covering) if rule.quota]

    @property
    def is_granted(self) -> bool:
        """A grant lets it run unasked. None answers a doubt, which is found after the grant."""
        return bool(self.grant) and self.cause is None

    @property
    def is_repeat(self) -> bool:
        return self.arguments.fingerprint in self.context.already_ran

    @property
    def receipt_name(self) -> str:
        return self.context.receipt_name(self.arguments.fingerprint)
