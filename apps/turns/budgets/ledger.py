"""What has been spent. It is always added up from the daily usage, so no limit has a counter that could be wrong."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from apps.core.db import sql
from apps.turns.budgets.periods import Period

_TOTALS = """
    SELECT total.*
    FROM unnest(%s::text[], %s::bigint[], %s::date[]) WITH ORDINALITY AS account (kind, id, since, place),
    LATERAL (
        SELECT coalesce(sum(tokens), 0), coalesce(sum(cost), 0) FROM (
            SELECT tokens, cost FROM turns_dailyusage WHERE kind = 'user' AND user_id = account.id AND day >= since
            UNION ALL
            SELECT tokens, cost FROM turns_dailyusage JOIN accounts_user_groups USING (user_id)
            WHERE kind = 'group' AND group_id = account.id AND day >= since
            UNION ALL
            SELECT tokens, cost FROM turns_dailyusage WHERE kind = 'agent' AND agent_id = account.id AND day >= since
            UNION ALL
            SELECT tokens, cost FROM turns_dailyusage
            WHERE kind = 'agent' AND agents_above <> '[]' AND agents_above @> to_jsonb(account.id)
                AND agent_id <> account.id AND day >= since
        ) AS counted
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
    kinds, ids, periods = zip(*accounts, strict=True)
    rows = sql.rows(_TOTALS, [list(kinds), list(ids), [period.first_day() for period in periods]])
    return [Total(int(tokens), cost) for tokens, cost in rows]
