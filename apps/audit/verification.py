"""Walks the chain, and names the first thing that is not as it was sealed."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cryptography.fernet import InvalidToken
from django.db import connection

from apps.audit import chain
from apps.audit.formats import CURRENT, FORMATS
from apps.audit.models import CallRecord, ChainKey, Entry
from apps.core.db.transactions import one_snapshot

BATCH = 2000
NO_PAYLOADS = hashlib.sha256().digest() * 2
EXTRA_COLUMNS = ("payloads", "sealed_as", "payloads_dropped", "settled_at")

Row = dict[str, Any]


class Broken(Exception):
    """The message names the first record or entry that fails."""


@dataclass(frozen=True)
class Head:
    sequence: int = 0
    hash: str = ""

    def __str__(self) -> str:
        return f"{self.sequence}:{self.hash}"


def verify(saved_head: Head | None = None) -> Head:
    """Returns the chain's head, or raises Broken. With a head from an earlier run, a cut tail is found too."""
    with one_snapshot():  # Sealing and retention go on meanwhile.
        head, checker = Head(), _Checker()
        while rows := list(_rows(after=head.sequence, limit=BATCH)):
            for entry, record in rows:
                checker.check(head, entry, record)
                head = Head(entry["sequence"], entry["hash"])
                if saved_head and saved_head.sequence == head.sequence and saved_head != head:
                    raise Broken(f"Entry {head.sequence} is not the saved head: the chain was cut or rewritten.")
        if saved_head and saved_head.sequence > head.sequence:
            raise Broken(f"The tail was cut: the chain ends at entry {head.sequence}, not {saved_head.sequence}.")
        _check_claims()
        return head


def is_intact(record: CallRecord) -> bool:
    """Whether one sealed record is as its own entry says. Only `verify` checks the chain around it."""
    sequence = record.sequence or 0
    before = Entry.objects.filter(pk=sequence - 1).values_list("pk", "hash").first() or ()
    try:
        for entry, found in _rows(after=sequence - 1, limit=1):
            _Checker().check(Head(*before), entry, found)
            return bool(entry["record_id"] == record.pk)
    except Broken:
        pass
    return False


def _rows(*, after: int, limit: int) -> Iterator[tuple[Row, Row]]:
    entry_columns = (*CURRENT.entry_columns, "hash")
    with connection.cursor() as cursor:
        cursor.execute(
            f"""
            SELECT {", ".join(f"entry.{column}" for column in entry_columns)}, {chain.RECORD_SQL},
                   {chain.PAYLOAD_SQL}, record.sequence, record.payloads_dropped, record.settled_at
            FROM (SELECT * FROM audit_entry WHERE sequence > %s ORDER BY sequence LIMIT %s) AS entry
            LEFT JOIN audit_callrecord AS record ON record.id = entry.record_id ORDER BY entry.sequence
            """,
            [after, limit],
        )
        for row in cursor.fetchall():
            yield (
                dict(zip(entry_columns, row, strict=False)),
                dict(zip(CURRENT.record_columns + EXTRA_COLUMNS, row[len(entry_columns) :], strict=True)),
            )


class _Checker:
    def __init__(self) -> None:
        try:
            self.key = (ChainKey.objects.values_list("key", flat=True).first() or "").encode()
        except InvalidToken:
            raise Broken("The chain's key cannot be decrypted: it was changed, or the secret key is wrong.") from None
        # These are trusted before their turn comes: a forged one still breaks the chain where it stands.
        announcements = Entry.objects.filter(kind=Entry.Kind.RETENTION)
        self.dropped_before = announcements.order_by("-text").values_list("text", flat=True).first() or ""

    def check(self, previous: Head, entry: Row, record: Row) -> None:
        sequence, kind = entry["sequence"], entry["kind"]
        if not self.key:
            raise Broken("The chain's key was removed.")
        if sequence != previous.sequence + 1:
            raise Broken(f"Entry {previous.sequence + 1} was removed{_what_it_sealed(previous.sequence + 1)}.")
        seal = FORMATS.get(entry["version"])
        if not seal or entry["hash"] != chain.link(
            self.key, previous.hash, [entry[name] for name in seal.entry_columns]
        ):
            about = f" (about record {entry['record_id']})" if entry["record_id"] else ""
            raise Broken(f"Entry {sequence}{about} was changed.")
        if kind == Entry.Kind.RETENTION:
            return
        name = f"Record {entry['record_id']} (entry {sequence})"
        if record["id"] is None:
            raise Broken(f"{name} was removed.")
        if kind == Entry.Kind.SETTLEMENT and record["settled_at"] != entry["created_at"]:
            raise Broken(f"{name} was changed: it no longer shows its settlement.")
        if kind != Entry.Kind.CALL:
            return
        digest = chain.record_digest([record[column] for column in seal.record_columns])
        added_since = any(record[column] != default for column, default in seal.defaults.items())
        if digest != entry["record_digest"] or added_since or record["sealed_as"] != sequence:
            raise Broken(f"{name} was changed.")
        if record["payloads_dropped"]:
            if record["payloads"] != NO_PAYLOADS or record["created_at"] >= self.dropped_before:
                raise Broken(f"{name} was changed: its payloads are marked as dropped, but not by retention.")
        elif chain.payload_digest(self.key, record["id"], record["payloads"]) != entry["payload_digest"]:
            raise Broken(f"{name} was changed: its arguments or result differ.")


def _what_it_sealed(sequence: int) -> str:
    record_id = CallRecord.objects.filter(sequence=sequence).values_list("pk", flat=True).first()
    return f"; it sealed record {record_id}" if record_id else ""


def _check_claims() -> None:
    """The other direction: no record may claim a seal or a settlement that the chain lacks."""
    claims = {
        "a seal": ("sequence", "entry.sequence = record.sequence AND kind = 'call'"),
        "a settlement": ("settled_at", "kind = 'settlement'"),
    }
    with connection.cursor() as cursor:
        for claim, (column, backed) in claims.items():
            cursor.execute(
                f"""
                SELECT count(*), min(id) FROM audit_callrecord AS record WHERE record.{column} IS NOT NULL
                AND NOT EXISTS (SELECT FROM audit_entry AS entry WHERE record_id = record.id AND {backed})
                """
            )
            count, first = cursor.fetchone()
            if count:
                raise Broken(f"Record {first} shows {claim} that the chain does not hold.")
