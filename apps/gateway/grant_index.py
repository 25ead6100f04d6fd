"""The grants of a snapshot, by the calls that they cover."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from django.db.models import DecimalField, Sum
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce

from apps.approvals.models import Grant
from apps.gateway.context import CallContext
from apps.policies.grant_kinds import GrantKind
from apps.policies.rules import Decision

# Moves when a row comes, goes or is written: `xmin` is the transaction that wrote it last.
STAMP = Sum(RawSQL("hashtextextended(id || ' ' || xmin, 0)", [], output_field=DecimalField()))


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
    def kind(self) -> GrantKind:
        return GrantKind.PERSONAL if self.user_id else GrantKind.LASTING

    @property
    def text(self) -> str:
        """For the record. `GrantKind.of_record` reads it."""
        if self.kind is GrantKind.LASTING:
            allowed = "always allowed"
        elif self.session_id:
            allowed = "allowed for this conversation"
        else:
            allowed = f"allowed until {self.expires_at:%Y-%m-%d %H:%M} UTC"
        return f"Grant {self.id}: {allowed} by {self.granted_by}, from approval {self.approval_id}"


@dataclass(frozen=True, slots=True)
class GrantIndex:
    # By user, with None for "Always allow", and then by agent, tool and session.
    _grants: dict[int | None, dict[tuple[int, int, UUID | None], GrantEntry]] = field(default_factory=dict)
    _stamps: dict[int | None, Decimal] = field(default_factory=dict)

    def renewed(self) -> "GrantIndex":
        """Reads only the grants of users whose stamp has moved, so one user's changes cost little among thousands."""
        stamps = dict(Grant.objects.values_list("user_id").annotate(stamp=STAMP))
        moved = {user_id for user_id, stamp in stamps.items() if stamp != self._stamps.get(user_id)}
        grants = {user_id: {} if user_id in moved else self._grants[user_id] for user_id in stamps}
        rows = Grant.objects.alias(holder=Coalesce("user_id", 0)).filter(holder__in=[pk or 0 for pk in moved])
        for grant in map(GrantEntry._make, rows.values_list(*GrantEntry._fields)):
            grants[grant.user_id][grant.agent_id, grant.tool_id, grant.session_id] = grant
        return GrantIndex(grants, stamps)

    @property
    def lasting(self) -> dict[tuple[int, int, UUID | None], GrantEntry]:
        return self._grants.get(None, {})

    def always_allows(self, agent_id: int, tool_id: int) -> bool:
        return (agent_id, tool_id, None) in self.lasting

    def answering(self, decision: Decision, context: CallContext, tool_id: int, now: datetime) -> GrantEntry | None:
        own = context.user_id
        for user_id, session_id in [(None, None), (own, context.conversation_id), (own, None)]:
            grant = self._grants.get(user_id, {}).get((context.agent_id, tool_id, session_id))
            if grant and (grant.expires_at is None or now < grant.expires_at) and grant.kind.answers(decision):
                return grant
        return None
