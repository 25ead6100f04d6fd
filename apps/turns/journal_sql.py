"""The one statement that stores changes to turns, with their messages, their events and the tokens they spent.

It takes any number of entries, so that the turns of a busy worker share its round trip and its commit.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Model

from apps.core import jsontext
from apps.core.db import sql
from apps.core.fields import JSONTextField
from apps.turns.models import Message, Turn

NEXT_MESSAGE_ID = "nextval('turns_message_id_seq')"

ADD_TO_DAY = """
    INSERT INTO turns_dailyusage AS usage (day, user_id, agent_id, agents_above, tokens, cost)
    SELECT (now() AT TIME ZONE 'UTC')::date, user_id, agent_id, agents_above, sum(tokens), sum(cost)
    FROM {source} AS spent (user_id, agent_id, tokens, cost, agents_above)
    GROUP BY user_id, agent_id, agents_above ORDER BY user_id, agent_id, agents_above
    ON CONFLICT (day, user_id, agent_id, agents_above)
    DO UPDATE SET tokens = usage.tokens + excluded.tokens, cost = usage.cost + excluded.cost
"""
_SPENT = """(
    SELECT (spent ->> 0)::bigint, (spent ->> 1)::bigint, (spent ->> 2)::bigint, (spent ->> 3)::numeric, spent -> 4
    FROM admitted WHERE spent IS NOT NULL
)"""
# Each part reads the one before it, which keeps the locks in their order and lets a failed condition stop them all.
# `= ANY (ARRAY(…))` holds the plan to the primary key, however small the table was when it was made.
_SAVE = """
    WITH locked AS MATERIALIZED (
        SELECT entry.*, last_seq AS before
        FROM ROWS FROM (jsonb_to_recordset(%(entries)s::jsonb) AS (
                 session uuid, turn uuid, is_new bool, changes jsonb, due_in float, messages jsonb, events jsonb,
                 spent jsonb, new_title text, held_token uuid, held_writes int, must_be_last bool
             )) WITH ORDINALITY AS entry,
             LATERAL (SELECT last_seq FROM turns_session WHERE id = session FOR NO KEY UPDATE {if_locked}) AS counter
    ), admitted AS MATERIALIZED (
        SELECT * FROM locked
        WHERE (held_token IS NULL OR (
            SELECT true FROM turns_turn WHERE id = turn AND lease_token = held_token AND writes = held_writes
            FOR NO KEY UPDATE {if_locked}
        ))
        -- A statement does not see what was committed while it waited for the lock, but for the locked row itself.
        AND (NOT must_be_last OR (
            before = (SELECT last_seq FROM turns_session WHERE id = session)
            AND (SELECT count(*) FROM turns_turn WHERE session_id = session AND finished_at IS NULL) = 1
        ))
    ), added AS (
        INSERT INTO turns_turn ({columns}) SELECT {new_values} FROM admitted WHERE is_new
    ), changed AS (
        UPDATE turns_turn SET {assignments} FROM admitted
        WHERE id = turn AND id = ANY (ARRAY(SELECT turn FROM admitted WHERE NOT is_new))
    ), counted AS (
        UPDATE turns_session
        SET last_seq = last_seq + events, updated_at = now(), title = coalesce(nullif(title, ''), new_title)
        FROM (
            SELECT session, sum(jsonb_array_length(events)) AS events, max(new_title) AS new_title
            FROM admitted GROUP BY session
        ) AS counts
        WHERE id = session AND id = ANY (ARRAY(SELECT session FROM admitted))
    ), announced AS (
        INSERT INTO turns_event (session_id, seq, turn_id, body)
        SELECT session, before + number, turn, body
        FROM admitted, jsonb_array_elements_text(events) WITH ORDINALITY AS bodies (body, number)
    ), stored AS (
        INSERT INTO turns_message
        SELECT message.* FROM admitted, jsonb_populate_recordset(NULL::turns_message, messages) AS message
    ), charged AS ({add_to_day})
    SELECT coalesce(array_agg(ARRAY[ordinality, before, {next_message_id}]), '{{}}') AS saved FROM admitted
"""

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


class Spending(NamedTuple):
    user_id: int
    agent_id: int | None
    tokens: int
    cost: Decimal
    agents_above: list[int]


@dataclass(frozen=True, slots=True)
class Saved:
    seq_before: int
    spare_message_id: int


def entry(
    turn: Turn,
    changes: Mapping[str, Any],
    messages: Iterable[Message],
    events: list[str],
    spent: Spending | None,
    title: str,
    held: Turn | None = None,
) -> str:
    """With `held` it stores nothing unless the turn still has that lease and that count of writes.

    Nor does it then end a turn that another one waits for, since it could not wake that one.
    """
    changes = _stored_form(Turn, _columns_of(turn) if turn._state.adding else changes)
    # A span counts from the database's clock, the one that all workers share.
    due_in = changes.pop("due_at").total_seconds() if isinstance(changes.get("due_at"), timedelta) else None
    return _encode(
        {
            "session": turn.session_id,
            "turn": turn.pk,
            "is_new": turn._state.adding,
            "changes": changes,
            "due_in": due_in,
            "messages": [_stored_form(Message, _columns_of(message)) for message in messages],
            "events": events,
            "spent": spent,
            "new_title": title,
            "held_token": held and held.lease_token,
            "held_writes": held and held.writes,
            "must_be_last": bool(held and turn.finished_at),
        }
    )


def statement(entries: Iterable[str], *, wait: bool) -> tuple[str, dict[str, Any]]:
    """Unless it may `wait`, it passes over the entries whose session or turn is locked."""
    return _text(wait), {"entries": f"[{','.join(entries)}]"}


def outcomes(saved: list[list[int]], count: int) -> list[Saved | None]:
    """From the statement's one value, for each of its entries. None for one that was not stored."""
    by_number = {number: Saved(before, message_id) for number, before, message_id in saved}
    return [by_number.get(number + 1) for number in range(count)]


def insert(model: type[Model], rows: Iterable[Model]) -> None:
    """For many rows whose every column is set. The ORM would take several times as long to write its statement."""
    table, stored = model._meta.db_table, _encode([_stored_form(model, _columns_of(row)) for row in rows])
    sql.rows(f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s) RETURNING 1", [stored])


@cache
def _text(wait: bool) -> str:
    new, kept = {}, {}
    for field in Turn._meta.fields:
        name = field.attname
        new[name] = f"(changes ->> '{name}')::{field.db_type(connection)}"
        kept[name] = f"CASE WHEN changes ? '{name}' THEN {new[name]} ELSE {name} END"
    for values in (new, kept):
        values["due_at"] = f"coalesce(statement_timestamp() + make_interval(secs => due_in), {values['due_at']})"
    return _SAVE.format(
        if_locked="" if wait else "SKIP LOCKED",
        columns=", ".join(new),
        new_values=", ".join(new.values()),
        assignments=", ".join(f"{name} = {value}" for name, value in kept.items() if name not in ("id", "session_id")),
        add_to_day=ADD_TO_DAY.format(source=_SPENT),
        next_message_id=NEXT_MESSAGE_ID,
    )


def _columns_of(row: Model) -> dict[str, Any]:
    return {field.attname: getattr(row, field.attname) for field in row._meta.fields}


def _stored_form(model: type[Model], values: Mapping[str, Any]) -> dict[str, Any]:
    texts = _json_columns(model)
    return {
        name: jsontext.dumps(value) if name in texts and value is not None else value for name, value in values.items()
    }


@cache
def _json_columns(model: type[Model]) -> frozenset[str]:
    return frozenset(field.attname for field in model._meta.fields if isinstance(field, JSONTextField))
