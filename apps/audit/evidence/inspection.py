"""Checks an export of evidence a line at a time, with no database, and names the first fault."""

import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from apps.audit.evidence import lines
from apps.audit.evidence.lines import Checkpoint
from apps.audit.heads import Broken, Head

# A call's largest payloads come to less, even if every character is escaped.
MAX_LINE = 256 << 20


class _Call(msgspec.Struct, rename="camel"):
    created_at: str = ""


class _Line(msgspec.Struct, rename="camel"):
    """What the checks read of a line of any type."""

    type: str
    sequence: int = 0
    previous: str | None = None
    hash: str = ""
    text: str = ""
    call: _Call = msgspec.field(default_factory=_Call)
    payloads_hash: str | None = None
    format: str = ""
    version: int = 0
    public_key: str = ""


_decode = msgspec.json.Decoder(_Line).decode


@dataclass(frozen=True)
class Verdict:
    public_key: str
    checkpoint: Checkpoint
    # How many calls come without their payloads.
    dropped: int


def inspect(
    file: Path, *, public_key: str | None = None, saved: Sequence[Checkpoint] = (), saved_head: Head | None = None
) -> Verdict:
    """Raises Broken. Without `public_key` the file's own is used, which anyone could have put there."""
    return _Inspection(file, saved, saved_head or Head()).run(public_key)


def checkpoints_in(file: Path) -> list[Checkpoint]:
    """Those that were saved to a file, one a line. An earlier export is such a file too."""
    found = []
    for number, line in _numbered_lines(file):
        if b'"signedAt":' in line[:400]:
            found.append(_checkpoint(line, f"Line {number} of {file}"))
    if not found:
        raise Broken(f"{file} holds no checkpoint. Give an earlier export, or the line that its verification printed.")
    return found


def _numbered_lines(file: Path) -> Iterator[tuple[int, bytes]]:
    """The same whatever the line endings, the byte order mark and the empty lines."""
    with file.open("rb") as raw, io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), errors="replace") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), start=1):
            if len(line) == MAX_LINE:
                raise Broken(f"Line {number} of {file} is longer than any that Interlock writes.")
            if line != "\n":
                yield number, line.removesuffix("\n").encode()


def _checkpoint(line: bytes, place: str) -> Checkpoint:
    try:
        return msgspec.json.decode(line, type=Checkpoint)
    except (msgspec.DecodeError, RecursionError):
        raise Broken(f"{place} is not a whole checkpoint.") from None


class _Inspection:
    def __init__(self, file: Path, saved: Sequence[Checkpoint], saved_head: Head) -> None:
        self.rest = _numbered_lines(file)
        self.saved, self.saved_head = saved, saved_head
        self.saved_hashes: dict[int, set[str]] = {}
        for checkpoint in saved:
            self.saved_hashes.setdefault(checkpoint.sequence, set()).add(checkpoint.head)
        # The line that was read last, and the hash of those before it.
        self.number, self.line = 0, b""
        self.earlier_lines = hashlib.sha256()
        # The entry that was read last: its sequence, and the number and hash of its line.
        self.sequence, self.entry_number, self.head = 0, 0, ""
        self.dropped = 0
        self.newest_dropped, self.dropped_before = ("", 0), ""

    def run(self, given_key: str | None) -> Verdict:
        key = self._read_header(given_key)
        for checkpoint in self.saved:
            if not checkpoint.is_signed_by(key):
                raise Broken(
                    f"The saved checkpoint of entry {checkpoint.sequence} was changed, "
                    f"or was not signed with this file's key, {key}."
                )
        while (fields := self._read_fields()).type != "checkpoint":
            self._check_entry(fields)
        checkpoint = self._check_end(key)
        self._check_coverage()
        return Verdict(key, checkpoint, self.dropped)

    def _read(self) -> None:
        if self.line:
            self.earlier_lines.update(self.line + b"\n")
        if (following := next(self.rest, None)) is None:
            raise Broken(f"The file was cut short: it ends at line {self.number}, with no signed checkpoint.")
        self.number, self.line = following

    def _read_fields(self) -> _Line:
        self._read()
        try:
            fields = _decode(self.line)
        except (msgspec.DecodeError, RecursionError):
            raise Broken(f"Line {self.number} was changed, added or cut short: it is not a line of evidence.") from None
        if fields.type == "refusal":
            raise Broken(f"Line {self.number} says that Interlock refused to sign this export: {fields.text[:300]}")
        return fields

    def _read_header(self, given_key: str | None) -> str:
        try:
            header = self._read_fields()
        except Broken:
            header = _Line("")
        if header.format != lines.FORMAT:
            raise Broken("Line 1 is not the header that `interlock audit export` writes: it was changed or removed.")
        if header.version != lines.VERSION:
            raise Broken(f"Line 1 says version {header.version}, and this Interlock reads version {lines.VERSION}.")
        if self.line != lines.header(header.public_key):
            raise Broken("Line 1, the header, was changed.")
        if given_key and header.public_key != given_key:
            raise Broken(f"The file is signed with another key: line 1 names {header.public_key[:64]}.")
        return header.public_key

    def _check_entry(self, entry: _Line) -> None:
        expected = self.sequence + 1
        if entry.previous is None or entry.sequence != expected:
            raise Broken(f"Line {self.number} should be entry {expected}: a line was removed, added, moved or changed.")
        if entry.previous != self.head:
            raise self._unlinked()
        self.sequence, self.entry_number, self.head = expected, self.number, lines.hash_of(self.line)
        if self.saved_hashes.get(expected, {self.head}) != {self.head}:
            raise Broken(f"{self._entry} contradicts the saved checkpoint: it or an earlier entry was rewritten.")
        if expected == self.saved_head.sequence and entry.hash != self.saved_head.hash:
            raise Broken(f"{self._entry} is not the saved head: the chain was cut or rewritten.")
        if entry.type == "retention":
            self.dropped_before = max(self.dropped_before, entry.text)
        elif entry.type == "call":
            self._check_payloads(entry)

    def _check_payloads(self, entry: _Line) -> None:
        self._read()
        if self.line == lines.dropped(self.sequence):
            self.dropped += 1
            self.newest_dropped = max(self.newest_dropped, (entry.call.created_at, self.sequence))
        elif lines.hash_of(self.line) != entry.payloads_hash:
            raise Broken(
                f"Line {self.number} should be the payloads of entry {self.sequence}: "
                "they were changed, removed, moved or cut short."
            )

    def _check_end(self, key: str) -> Checkpoint:
        checkpoint = _checkpoint(self.line, f"Line {self.number}")
        if self.line != checkpoint.line or not checkpoint.is_signed_by(key):
            raise Broken(f"The checkpoint in line {self.number} was changed, or was not signed with the key {key}.")
        if checkpoint.sequence != self.sequence:
            raise Broken(
                f"The checkpoint in line {self.number} signs {checkpoint.sequence} entries, "
                f"but {self.sequence} come before it: lines were removed, added or moved."
            )
        if checkpoint.head != self.head:
            raise Broken(f"{self._entry} or an earlier one was changed: it is not what the checkpoint signs.")
        if checkpoint.lines != self.earlier_lines.hexdigest():
            raise Broken("Payloads were taken out or put back after the file was signed.")
        if added := next(self.rest, None):
            raise Broken(f"Line {added[0]} was added after the checkpoint.")
        return checkpoint

    def _check_coverage(self) -> None:
        """What even the holder of the key must not leave out."""
        reached = max([self.saved_head.sequence, *self.saved_hashes])
        if reached > self.sequence:
            raise Broken(f"The file ends at entry {self.sequence}, but what you saved reaches entry {reached}.")
        made_at, sequence = self.newest_dropped
        if self.dropped and made_at >= self.dropped_before:
            raise Broken(f"The payloads of entry {sequence} are marked as dropped, but not by retention.")

    def _unlinked(self) -> Broken:
        if not self.sequence:
            return Broken(f"Entry 1 (line {self.number}) was changed.")
        return Broken(f"{self._entry} was changed, or the link to it in line {self.number} was.")

    @property
    def _entry(self) -> str:
        return f"Entry {self.sequence} (line {self.entry_number})"
