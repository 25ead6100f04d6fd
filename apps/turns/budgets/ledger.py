"""What has been spent. It is always added up from the daily usage, so no limit has a counter that could be wrong."""

from collections.abc import Sequence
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


def totals(accounts: Sequence[Account]) -> list[Total]:
    if not accounts:
        return []
    days = {period: (period.first_day(), period.renews_at().date()) for period in Period}
    columns = zip(*((kind, pk, *days[period]) for kind, pk, period in accounts), strict=True)
    rows = sql.rows(_TOTALS, [list(column) for column in columns])
    return [Total(int(tokens), cost) for tokens, cost in rows]
