"""Which turns have a limit at all. It is kept in memory, so that the others make no query to find out."""

from dataclasses import dataclass, field
from uuid import UUID

from apps.accounts.models import User
from apps.turns.budgets.ledger import RecentTotals
from apps.turns.budgets.models import Budget
from apps.turns.models import Session


@dataclass(frozen=True, slots=True)
class Coverage:
    # The gateway's `version_without_keys`, which budgets and memberships move.
    version: UUID
    user_ids: frozenset[int | None]
    agent_ids: frozenset[int | None]
    totals: RecentTotals = field(default_factory=RecentTotals)

    def includes(self, session: Session) -> bool:
        # The daily tokens of the agents above a sub-agent are known only to the database.
        if session.user_id in self.user_ids or session.agent_id in self.agent_ids or session.agents_above:
            return True
        return any(holder and holder.tokens_per_day is not None for holder in (session.user, session.agent))


_latest: Coverage | None = None


def known(version: UUID) -> Coverage | None:
    latest = _latest
    return latest if latest and latest.version == version else None


def at(version: UUID) -> Coverage:
    """For a version that has just been read. It queries once after each change of the configuration."""
    global _latest
    if coverage := known(version):
        return coverage
    users = Budget.objects.values_list("user", flat=True)
    members = User.groups.through.objects.filter(group__in=Budget.objects.values("group")).values_list("user")
    agents = Budget.objects.values_list("agent", flat=True)
    _latest = coverage = Coverage(version, frozenset(users.order_by().union(members)), frozenset(agents))
    return coverage
