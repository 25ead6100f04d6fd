"""Links the turns of existing forks to their originals, so that retention and Retry can follow them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from uuid import UUID, uuid5

from django.db import migrations

# Only a fork's turns have no trace, and a copied message keeps its uid.
LINK_TO_ORIGINALS = """
    UPDATE turns_turn copy SET copy_of = original.id
    FROM turns_message copied, turns_message message, turns_turn original
    WHERE copy.traceparent = '' AND copied.turn_id = copy.id AND copied.role = 'user'
        AND message.uid = copied.uid AND original.id = message.turn_id AND original.traceparent <> ''
"""


def link_by_records(apps: Any, schema_editor: Any) -> None:
    """Where the original session has been deleted, its calls' records still name the turn."""
    turns, records = apps.get_model("turns", "Turn").objects, apps.get_model("audit", "CallRecord").objects
    for turn in turns.filter(traceparent="", copy_of=None).iterator():
        call_ids = [call_id for reply in turn.messages.filter(role="assistant") for call_id in _call_ids(reply)]
        if original := records.filter(call_id__in=call_ids).values_list("turn_id", flat=True).first():
            turns.filter(pk=turn.pk).update(copy_of=original)


def _call_ids(reply: Any) -> Iterator[UUID]:
    for index, part in enumerate(reply.content):
        if part["kind"] == "tool_call":
            yield (call_id := uuid5(reply.uid, str(index)))
            # If it is a plan, its first step is enough.
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                yield uuid5(call_id, str(json.loads(part["arguments"])["steps"][0]["id"]))


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0002_chain_and_indexes"),
        ("turns", "0004_tries_halts_and_stale_copies"),
    ]

    operations = [
        migrations.RunSQL(LINK_TO_ORIGINALS, migrations.RunSQL.noop),
        migrations.RunPython(link_by_records, migrations.RunPython.noop),
    ]
