"""Tokens and cost, counted for each turn and in the daily usage."""

from collections.abc import Sequence

from django.db import connection

from apps.core import jsontext
from apps.providers.charges import Charge, cost_of
from apps.providers.vocabulary import Usage
from apps.turns.journal import Journal
from apps.turns.journal_sql import ADD_TO_DAY, Spending
from apps.turns.models import Session, Turn

COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost")


def count(journal: Journal, session: Session, charges: Sequence[Charge]) -> None:
    turn, usage = journal.turn, sum((charge.reported for charge in charges), Usage())
    journal.spending = spent = _spending(session, charges)
    journal.change(
        input_tokens=turn.input_tokens + usage.input_tokens,
        output_tokens=turn.output_tokens + usage.output_tokens,
        cache_read_tokens=turn.cache_read_tokens + usage.cache_read_tokens,
        cache_write_tokens=turn.cache_write_tokens + usage.cache_write_tokens,
        cost=turn.cost if all(charge.cost is None for charge in charges) else (turn.cost or 0) + spent.cost,
    )


def count_subagents(journal: Journal, call_ids: Sequence[str]) -> None:
    """Once for each call, with its result. The daily usage has these already."""
    if call_ids:
        for child in Turn.objects.filter(session__ask__call_id__in=call_ids).only("open_blocks", *COUNTS):
            spent = {name: count for name in COUNTS if (count := getattr(child, name)) is not None}
            journal.change(**{name: (getattr(journal.turn, name) or 0) + count for name, count in spent.items()})
            # One that is being stopped has yet to count those below it.
            count_subagents(journal, child.open_calls)


def add_to_day(session: Session, charges: Sequence[Charge]) -> None:
    """For a turn that can no longer be written to, and may be gone."""
    spent = _spending(session, charges)
    with connection.cursor() as cursor:
        source = "(VALUES (%s, %s, %s, %s, %s::jsonb))"
        cursor.execute(ADD_TO_DAY.format(source=source), [*spent[:-1], jsontext.dumps(spent.agents_above)])


def _spending(session: Session, charges: Sequence[Charge]) -> Spending:
    tokens = sum(each.tokens for each in charges)
    return Spending(session.user_id, session.agent_id, tokens, cost_of(charges), session.agents_above)
