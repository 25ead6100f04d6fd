"""The hash chain: each entry's keyed hash covers its own content and the hash before it."""

import hashlib
import hmac
import json
import secrets
from datetime import UTC, datetime
from typing import Any

from django.db import connection, transaction
from django.db.models import BigIntegerField

from apps.audit import statistics
from apps.audit.formats import CURRENT, VERSION
from apps.audit.models import CallRecord, ChainKey, Entry
from apps.audit.signals import records_sealed

BATCH = 1000
# A batch also ends once it has this much to hash, because it holds the chain's lock meanwhile.
BATCH_BYTES = 64 * 1024 * 1024

# PostgreSQL hashes the payloads, so that megabytes of results never travel here. A message adds a zero byte, which
# no fingerprint can hold, and its hash. An empty one adds nothing, so seals from before that column stay as they were.
PAYLOAD_SQL = r"""
    sha256(convert_to(record.arguments, 'UTF8')) || sha256(convert_to(record.result, 'UTF8'))
    || convert_to(record.fingerprint, 'UTF8')
    || CASE record.user_message WHEN '' THEN '' ELSE '\x00' || sha256(convert_to(record.user_message, 'UTF8')) END
"""
# It also writes times as `time_text` does, and ids as text: making objects of them was half the cost of sealing.
_AS_TEXT = {
    "DateTimeField": """CASE WHEN isfinite({0}) AND {0} >= '0001-01-01Z'
        THEN to_char({0} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"+00:00"') ELSE {0}::text END""",
    "UUIDField": "{0}::text",
}
RECORD_SQL = ", ".join(
    _AS_TEXT.get(CallRecord._meta.get_field(column).get_internal_type(), "{0}").format(f"record.{column}")
    for column in CURRENT.record_columns
)


def time_text(moment: datetime) -> str:
    """One form for every zone, in which texts sort as their times do."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


_encode = json.JSONEncoder(default=time_text, check_circular=False, separators=(",", ":")).encode


def record_digest(values: Any) -> str:
    return hashlib.sha256(_encode(values).encode()).hexdigest()


def payload_digest(key: bytes, record_id: int, hashes: bytes) -> str:
    """Keyed, so that a dropped payload cannot be guessed from what stays."""
    return hmac.digest(key, b"payloads %d " % record_id + hashes, "sha256").hex()


def link(key: bytes, previous_hash: str, values: Any) -> str:
    return hmac.digest(key, _encode([previous_hash, *values]).encode(), "sha256").hex()


class Chain:
    """The chain's end, locked until the transaction ends."""

    def __init__(self) -> None:
        row, _ = ChainKey.objects.select_for_update().get_or_create(pk=1, defaults={"key": secrets.token_hex(32)})
        self.key = row.key.encode()
        self.sequence, self.hash = Entry.objects.order_by("-pk").values_list("pk", "hash").first() or (0, "")

    def extend(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        """Takes an entry's columns after `sequence`, and gives its whole row."""
        self.sequence += 1
        self.hash = link(self.key, self.hash, (self.sequence, *values))
        return (self.sequence, *values, self.hash)


@transaction.atomic
def append(entry: Entry) -> Entry:
    entry.version = VERSION
    entry.sequence, *_, entry.hash = Chain().extend(tuple(getattr(entry, name) for name in CURRENT.entry_columns[1:]))
    entry.save(force_insert=True)
    return entry


@transaction.atomic
def seal_batch(last_id: int = BigIntegerField.MAX_BIGINT) -> int:
    """Seal up to BATCH finished records that are no newer than that one, and return how many."""
    chain, now = Chain(), time_text(datetime.now(UTC))
    with connection.cursor() as cursor:
        cursor.execute(
            f"""
            SELECT {PAYLOAD_SQL}, {RECORD_SQL} FROM audit_callrecord AS record WHERE id IN (
                SELECT id FROM (
                    SELECT id, sum(bytes) OVER (ORDER BY id) - bytes AS bytes_before FROM (
                        SELECT id, octet_length(arguments) + octet_length(result) AS bytes FROM audit_callrecord
                        WHERE {statistics.UNSEALED} AND id <= %s ORDER BY id LIMIT %s FOR UPDATE SKIP LOCKED
                    ) AS locked
                ) AS summed WHERE bytes_before < %s
            ) ORDER BY id
            """,
            [last_id, BATCH, BATCH_BYTES],
        )
        records = cursor.fetchall()
        if not records:
            return 0
        first = chain.sequence + 1
        with cursor.copy(f"COPY audit_entry ({', '.join(CURRENT.entry_columns)}, hash) FROM STDIN") as copy:
            for hashes, *values in records:
                digests = record_digest(values), payload_digest(chain.key, values[0], hashes)
                copy.write_row(chain.extend(("call", now, values[0], None, "", "", "", *digests, VERSION)))
        record_ids = [record[1] for record in records]
        cursor.execute(
            """
            UPDATE audit_callrecord SET sequence = %s + sealed.place - 1
            FROM unnest(%s::bigint[]) WITH ORDINALITY AS sealed(id, place) WHERE audit_callrecord.id = sealed.id
            """,
            [first, record_ids],
        )
    statistics.add_sealed(record_ids)
    records_sealed.send(None, record_ids=record_ids)
    return len(records)
