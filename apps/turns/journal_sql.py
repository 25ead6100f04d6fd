"""The one statement that stores a change to a turn, with its messages, its events and the tokens it spent."""

from datetime import timedelta
from typing import Any

from django.db.models import Model

from apps.core import jsontext
from apps.core.fields import JSONTextField
from apps.turns.models import Message, Turn

NEXT_MESSAGE_ID = "nextval('turns_message_id_seq')"

# Each part reads the one before it, which keeps the locks in their order and lets a failed condition stop them all.
SAVE = f"""
    WITH locked AS (
        SELECT id, last_seq FROM turns_session WHERE id = %(session)s FOR NO KEY UPDATE
    ), changed AS (
        {{change}} RETURNING session_id
    ), counter AS (
        UPDATE turns_session SET last_seq = last_seq + %(count)s::int, updated_at = now()
        WHERE id = (SELECT session_id FROM changed) RETURNING last_seq - %(count)s::int AS before
    ), announced AS (
        INSERT INTO turns_event (session_id, seq, turn_id, body)
        SELECT %(session)s, before + number, %(turn)s, body
        FROM counter, unnest(%(bodies)b::text[]) WITH ORDINALITY AS bodies (body, number)
    ){{more}}
    SELECT before, {NEXT_MESSAGE_ID} AS message_id FROM counter
"""
UPDATE = "UPDATE turns_turn SET {changes} WHERE id = %(turn)s AND session_id = (SELECT id FROM locked)"
STILL_HELD = " AND lease_token = %(held_token)s AND writes = %(held_writes)s"
# A statement does not see what was committed while it waited for the lock, but for the locked row itself.
NONE_FOLLOWS = """
    AND (SELECT last_seq FROM locked) = (SELECT last_seq FROM turns_session WHERE id = %(session)s)
    AND NOT EXISTS (SELECT FROM turns_turn WHERE session_id = %(session)s AND finished_at IS NULL AND id <> %(turn)s)
"""
ADD_TO_DAY = """
    INSERT INTO turns_dailyusage AS usage (day, user_id, agent_id, tokens, cost)
    SELECT (now() AT TIME ZONE 'UTC')::date, %(spender)s, %(agent)s, %(tokens)s, %(price)s {source}
    ON CONFLICT (day, user_id, agent_id)
    DO UPDATE SET tokens = usage.tokens + excluded.tokens, cost = usage.cost + excluded.cost
"""


def statement(
    turn: Turn,
    changes: dict[str, Any],
    messages: list[Message],
    events: list[dict[str, Any]],
    spending: dict[str, Any],
    *,
    held: Turn | None = None,
) -> tuple[str, dict[str, Any]]:
    """Its row has the `seq` before the events, and an unused message id.

    With `held` it has no row, and stores nothing, unless the turn still has that lease and that count of writes.
    Nor does it then end a turn that another one waits for, since it could not wake that one.
    """
    values = {"session": turn.session_id, "turn": turn.pk, "count": len(events), **spending}
    values["bodies"] = [jsontext.dumps(event) for event in events]

    def term(name: str, field: Any, value: Any) -> str:
        values[name] = jsontext.dumps(value) if isinstance(field, JSONTextField) and value is not None else value
        # A span counts from the database's clock, the one that all workers share.
        return f"statement_timestamp() + %({name})s" if isinstance(value, timedelta) else f"%({name})s"

    def insert(row: Model, name: str, source: str) -> str:
        fields = row._meta.fields
        columns = ", ".join(field.attname for field in fields)
        terms = ", ".join(term(f"{name}_{field.name}", field, getattr(row, field.attname)) for field in fields)
        return f"INSERT INTO {row._meta.db_table} ({columns}) SELECT {terms} FROM {source}"

    if turn._state.adding:
        change = insert(turn, "new", "locked")
    else:
        changes = changes or {"status": turn.status}
        assignments = (f"{name} = {term(name, Turn._meta.get_field(name), value)}" for name, value in changes.items())
        change = UPDATE.format(changes=", ".join(assignments))
    if held:
        change += STILL_HELD + (NONE_FOLLOWS if turn.finished_at else "")
        values |= {"held_token": held.lease_token, "held_writes": held.writes}
    more = [insert(message, f"message{number}", "counter") for number, message in enumerate(messages)]
    if spending:
        more.append(ADD_TO_DAY.format(source="FROM counter"))
    parts = "".join(f", more{number} AS ({part})" for number, part in enumerate(more))
    return SAVE.format(change=change, more=parts), values
