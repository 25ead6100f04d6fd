"""The grants of a snapshot, by the calls that they cover."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self
from uuid import UUID

from apps.approvals.models import Grant
from apps.gateway.context import CallContext
from apps.policies.grant_kinds import GrantKind
from apps.policies.rules import Decision


class GrantEntry(NamedTuple):
    agent_id: int
    tool_id: int
    user_id: int | None
    session_id: UUID | None
    id: int
    expires_at: datetime | None
    granted_by: str
    approval_id: int

    @property
    def text(self) -> str:
        """For the record. `GrantKind.of_record` reads it."""
        if self.user_id is None:
            allowed = "always allowed"
        elif self.session_id:
            allowed = "allowed for this conversation"
        else:
            allowed = f"allowed until {self.expires_at:%Y-%m-%d %H:%M} UTC"
        return f"Grant {self.id}: {allowed} by {self.granted_by}, from approval {self.approval_id}"


@dataclass(frozen=True, slots=True)
class GrantIndex:
    # By agent and tool, and then also by user and session.
    lasting: dict[tuple[int, int], GrantEntry]
    personal: dict[tuple[int, int, int | None, UUID | None], GrantEntry]

    @classmethod
    def read(cls) -> Self:
        grants = list(map(GrantEntry._make, Grant.objects.values_list(*GrantEntry._fields)))
        return cls(
            {grant[:2]: grant for grant in grants if grant.user_id is None},
            {grant[:4]: grant for grant in grants if grant.user_id is not None},
        )

    def answering(self, decision: Decision, context: CallContext, tool_id: int, now: datetime) -> GrantEntry | None:
        if (grant := self.lasting.get((context.agent_id, tool_id))) and GrantKind.LASTING.answers(decision):
            return grant
        for session_id in (context.session_id, None):
            grant = self.personal.get((context.agent_id, tool_id, context.user_id, session_id))
            if grant and grant.expires_at and now < grant.expires_at and GrantKind.PERSONAL.answers(decision):
                return grant
        return None
