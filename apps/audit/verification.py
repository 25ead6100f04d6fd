"""Walks the chain, and names the first thing that is not as it was sealed."""

import hashlib
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.db import connection
from django.db.models import Max

from apps.audit import chain, result_images
from apps.audit.formats import CURRENT, FORMATS
from apps.audit.heads import Broken, Head
from apps.audit.models import PAYLOADS, CallRecord, Entry
from apps.core.db.excerpts import fitting
from apps.core.db.transactions import one_snapshot

BATCH = 1000
BATCH_BYTES = 4 << 20
NO_PAYLOADS = hashlib.sha256().digest() * 2

Row = dict[str, Any]

# Each maps the names in a row to their SQL.
_ENTRY = {name: f"entry.{name}" for name in (*CURRENT.entry_columns, "hash", "change_id", "dropped_hash")}
_RECORD = chain.RECORD_SQL | {
    "payloads": chain.PAYLOAD_SQL,
    "has_its_images": result_images.ARE_INTACT_SQL,
    **{name: f"record.{name}" for name in ("sequence", "payloads_dropped", "settled_at")},
}
_CHANGE = chain.CHANGE_SQL | {"actor_id": "change.actor_id"}
_SEALS = (_ENTRY, _RECORD, _CHANGE)
# A note needs nothing of its call's payloads.
_WHOLE = {name: f"record.{name}" for name in PAYLOADS} | {"result": result_images.WHOLE_SQL}
_PAYLOADS = {name: f"CASE entry.kind WHEN 'call' THEN {sql} END" for name, sql in _WHOLE.items()}
_CONTENTS = (_ENTRY, _RECORD | _PAYLOADS, _CHANGE | {"changes": "change.changes::text"})
_SIZES = [*(f"octet_length(record.{name})" for name in PAYLOADS), result_images.ADDED_BYTES_SQL]
_SIZE = f"coalesce({' + '.join(_SIZES)}, pg_column_size(changes), 0)"
# OFFSET keeps the planner to the primary keys.
_BATCH = f"""
    FROM (SELECT * FROM audit_entry WHERE sequence > %s ORDER BY sequence LIMIT %s) AS entry
    LEFT JOIN LATERAL (SELECT * FROM audit_callrecord WHERE id = entry.record_id OFFSET 0) AS record ON true
    LEFT JOIN LATERAL ({chain.CHANGES} WHERE log.id = entry.change_id OFFSET 0) AS change ON true
    ORDER BY entry.sequence
"""
# The other direction: nothing may claim a place in the chain that the chain does not give it.
_FALSE_CLAIMS = {
    "Record {} shows a seal that the chain does not hold.": """
        audit_callrecord AS record WHERE record.sequence IS NOT NULL AND NOT EXISTS (
            SELECT FROM audit_entry WHERE record_id = record.id AND sequence = record.sequence AND kind = 'call')""",
    "Record {} shows a settlement that the chain does not hold.": """
        audit_callrecord AS record WHERE settled_at IS NOT NULL
        AND NOT EXISTS (SELECT FROM audit_entry WHERE record_id = record.id AND kind = 'settlement')""",
    "Change {} is neither in the chain nor waiting to be sealed.": """
        auditlog_logentry AS change WHERE NOT EXISTS (SELECT FROM audit_entry WHERE change_id = change.id)
        AND NOT EXISTS (SELECT FROM audit_unsealedchange WHERE change_id = change.id)""",
}


@dataclass(frozen=True)
class Link:
    """An entry, with the record or the change that it is about. Their columns depend on the seal's version."""

    entry: Row
    record: Row
    change: Row


def verify(saved_head: Head | None = None) -> Head:
    """Returns the chain's head, or raises Broken. With a head from an earlier run, a cut tail is found too."""
    with one_snapshot():  # Sealing and retention go on meanwhile.
        walk = Walk(saved_head=saved_head)
        while walk.next_batch():
            pass
        return walk.finish()


def is_intact(record: CallRecord) -> bool:
    """Whether one sealed record is as its own entry says. Only `verify` checks the chain around it."""
    sequence = record.sequence or 0
    before = Entry.objects.filter(pk=sequence - 1).values_list("pk", "hash").first() or ()
    try:
        links = Walk(start=Head(*before)).next_batch(1)
    except Broken:
        return False
    return [(link.entry["sequence"], link.entry["record_id"]) for link in links] == [(sequence, record.pk)]


class Walk:
    """Gives out the entries that follow `start`, once each has verified. Every method may raise Broken."""

    def __init__(
        self, *, start: Head | None = None, saved_head: Head | None = None, with_contents: bool = False
    ) -> None:
        self.head, self.saved_head = start or Head(), saved_head or Head()
        self.with_contents = with_contents
        self.key = chain.stored_key()
        self.dropped_before = ""

    def next_batch(self, limit: int = BATCH) -> list[Link]:
        links = self._read(limit)
        for link in links:
            self._check(link)
            self.head = Head(link.entry["sequence"], link.entry["hash"])
            if self.saved_head.sequence == self.head.sequence and self.saved_head != self.head:
                raise Broken(f"Entry {self.head.sequence} is not the saved head: the chain was cut or rewritten.")
        return links

    def finish(self) -> Head:
        last, saved = self.head.sequence, self.saved_head.sequence
        if saved > last:
            raise Broken(f"The tail was cut: the chain ends at entry {last}, not {saved}.")
        with connection.cursor() as cursor:
            for fault, rows in _FALSE_CLAIMS.items():
                # With only `min`, PostgreSQL would walk the primary key and look up each row.
                cursor.execute(f"SELECT count(*), min(id) FROM {rows}")
                count, first = cursor.fetchone()
                if count:
                    raise Broken(fault.format(first))
        return self.head

    def _read(self, limit: int) -> list[Link]:
        parts = _CONTENTS if self.with_contents else _SEALS
        with connection.cursor() as cursor:
            if self.with_contents:
                cursor.execute(f"SELECT {_SIZE} {_BATCH}", [self.head.sequence, limit])
                limit = fitting((size for (size,) in cursor.fetchall()), BATCH_BYTES)
            columns = ", ".join(sql for part in parts for sql in part.values())
            cursor.execute(f"SELECT {columns} {_BATCH}", [self.head.sequence, limit])
            return [
                Link(*(dict(zip(part, islice(values, len(part)), strict=True)) for part in parts))
                for values in map(iter, cursor.fetchall())
            ]

    def _check(self, link: Link) -> None:
        entry, expected = link.entry, self.head.sequence + 1
        if entry["sequence"] != expected:
            raise Broken(f"Entry {expected} was removed{_what_it_sealed(expected)}.")
        seal, kind = FORMATS.get(entry["version"]), entry["kind"]
        if (
            not seal
            or entry["hash"] != chain.link(self.key, self.head.hash, [entry[name] for name in seal.entry_columns])
            or (entry["change_id"] is not None) != (kind == Entry.Kind.CHANGE)
        ):
            about = f" (about record {entry['record_id']})" if entry["record_id"] else ""
            raise Broken(f"Entry {expected}{about} was changed.")
        if kind == Entry.Kind.CHANGE:
            _check_change(entry, link.change)
        elif kind != Entry.Kind.RETENTION:
            self._check_record(entry, link.record)

    def _check_record(self, entry: Row, record: Row) -> None:
        name = f"Record {entry['record_id']} (entry {entry['sequence']})"
        if record["id"] is None:
            raise Broken(f"{name} was removed.")
        if entry["kind"] == Entry.Kind.SETTLEMENT and record["settled_at"] != entry["created_at"]:
            raise Broken(f"{name} was changed: it no longer shows its settlement.")
        if entry["kind"] != Entry.Kind.CALL:
            return
        seal = FORMATS[entry["version"]]
        digest = chain.record_digest([record[column] for column in seal.record_columns])
        added_since = any(record[column] != default for column, default in seal.defaults.items())
        if digest != entry["record_digest"] or added_since or record["sequence"] != entry["sequence"]:
            raise Broken(f"{name} was changed.")
        if record["payloads_dropped"]:
            if record["payloads"] != NO_PAYLOADS or not self._retention_covers(record["created_at"]):
                raise Broken(f"{name} was changed: its payloads are marked as dropped, but not by retention.")
        elif chain.payload_digest(self.key, record["id"], record["payloads"]) != entry["payload_digest"]:
            raise Broken(f"{name} was changed: its arguments or result differ.")
        elif not record["has_its_images"]:
            raise Broken(f"{name} was changed: an image in its result is missing or differs.")

    def _retention_covers(self, made_at: str) -> bool:
        # Read again when it falls short, because retention may have run since the walk began.
        if made_at >= self.dropped_before:
            # These are trusted before their turn comes: a forged one still breaks the chain where it stands.
            announcements = Entry.objects.filter(kind=Entry.Kind.RETENTION)
            self.dropped_before = announcements.aggregate(latest=Max("text"))["latest"] or ""
        return made_at < self.dropped_before


def _check_change(entry: Row, change: Row) -> None:
    name = f"Change {entry['change_id']} (entry {entry['sequence']})"
    if change["id"] is None:
        raise Broken(f"{name} was removed.")
    digest = chain.record_digest([change[column] for column in chain.CHANGE_SQL])
    # A change loses its link to its actor when that user is deleted.
    if digest != entry["record_digest"] or change["actor_id"] not in (None, entry["author_id"]):
        raise Broken(f"{name} was changed.")


def _what_it_sealed(sequence: int) -> str:
    record_id = CallRecord.objects.filter(sequence=sequence).values_list("pk", flat=True).first()
    return f"; it sealed record {record_id}" if record_id else ""
