"""What has been spent. It is always added up from the daily usage, so no limit has a counter that could be wrong."""

from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from apps.core.db import sql
from apps.turns.budgets.periods import Period

# Both ends of the period and the array of members hold the plan to the indexes, so a small group reads only its rows.
_TOTALS = """
    SELECT total.*
    FROM unnest(%s::text[], %s::bigint[], %s::date[], %s::date[])
         WITH ORDINALITY AS account (kind, id, since, until, place),
    LATERAL (
        SELECT coalesce(sum(tokens), 0), coalesce(sum(cost), 0) FROM (
            SELECT * FROM turns_dailyusage WHERE kind = 'user' AND user_id = account.id
            UNION ALL
            SELECT * FROM turns_dailyusage WHERE kind = 'group'
                AND user_id = ANY (ARRAY(SELECT user_id FROM accounts_user_groups WHERE group_id = account.id))
            UNION ALL
            SELECT * FROM turns_dailyusage WHERE kind = 'agent' AND agent_id = account.id
            UNION ALL
            SELECT * FROM turns_dailyusage WHERE kind = 'agent' AND agent_id <> account.id
                AND agents_above <> '[]' AND agents_above @> to_jsonb(account.id)
        ) AS counted WHERE day >= since AND day < until
    ) AS total ORDER BY place
"""


class Account(NamedTuple):
    """A user, a group's present members, or an agent with the sub-agents that it asked, in the present period."""

    kind: str
    id: int
    period: Period


class Total(NamedTuple):
    tokens: int
    cost: Decimal

    def plus(self, other: "Total") -> "Total":
        return Total(self.tokens + other.tokens, self.cost + other.cost)


def totals(accounts: Sequence[Account]) -> list[Total]:
    days = _days()
    return _sums([(account, *days[account.period]) for account in accounts])


class RecentTotals:
    """Like `totals`, but it reads the days before yesterday only once. Good while no group's members change."""

    def __init__(self) -> None:
        self._earlier: dict[Account, tuple[date, Total]] = {}

    def of(self, accounts: Sequence[Account]) -> list[Total]:
        days = _days()
        # Yesterday is still open, because a charge from just before midnight may commit after it.
        yesterday = days[Period.DAY][0] - timedelta(days=1)
        earlier = {each: self._earlier.get(each, (date.min, Total(0, Decimal()))) for each in accounts}
        unread = [account for account, (day, _) in earlier.items() if day != yesterday]
        read = _sums([(each, days[each.period][0], yesterday) for each in unread])
        for account, total in zip(unread, read, strict=True):
            self._earlier[account] = earlier[account] = (yesterday, total)
        recent = _sums([(each, max(days[each.period][0], yesterday), days[each.period][1]) for each in accounts])
        return [earlier[account][1].plus(total) for account, total in zip(accounts, recent, strict=True)]


def _days() -> dict[Period, tuple[date, date]]:
    return {period: (period.first_day(), period.renews_at().date()) for period in Period}


def _sums(spans: list[tuple[Account, date, date]]) -> list[Total]:
    if not spans:
        return []
    columns = zip(*((account.kind, account.id, since, until) for account, since, until in spans), strict=True)
    return [Total(int(tokens), cost) for tokens, cost in sql.rows(_TOTALS, [list(column) for column in columns])]
