"""A record's result holds a reference in the place of each image's base64, and its bytes are an attachment.

The reference has the digest, so the seal binds the bytes. Putting them back gives the result's JSON as it was.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import NamedTuple

from apps.attachments.actions import digest_of
from apps.attachments.downloads import raster_type
from apps.core.db import sql

# Of one result. Any more images stay in its text.
MAX_REFERENCES = 100
PROBED_EVERY = 4096
OPENING = "[stored image sha256:"

# Equal in JSON. A tool's own text is written so, and thus cannot pass for a reference.
_ESCAPED_OPENING = OPENING.replace("[", "\\u005b")
_REFERENCE = rf"\{OPENING}([0-9a-f]{{64}}), ([0-9]+) bytes\]"
# How PNG, JPEG, GIF and WebP begin. Looking for each is many times quicker than searching with a pattern.
_SIGNATURES = (b"iVBORw0KGg", b"/9j/", b"R0lGOD", b"UklGR")
_INSIDE_BASE64 = re.compile(rb"[A-Za-z0-9+/]{64}")
# A whole value, and not one line of many.
_BASE64 = re.compile(rb"""(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40,}+={0,2}(?=\\*["']|[ )])""")

# These are about the row `record`. In SQL, so that retention cannot come between reading a result and its images.
_OWN = "attachments_attachment AS own WHERE own.call_id = record.call_id AND own.session_id IS NULL"
_BYTES = f"attachments_blob AS blob WHERE blob.digest IN (SELECT digest FROM {_OWN})"
_HAS_IMAGES = f"strpos(record.result, '{OPENING}') > 0"
WHOLE_SQL = f"""CASE WHEN {_HAS_IMAGES} THEN (
    SELECT string_agg(CASE WHEN number = 1 THEN piece ELSE coalesce(
        (SELECT replace(encode(content, 'base64'), chr(10), '') FROM {_BYTES} AND blob.digest = left(piece, 64))
            || substr(piece, strpos(piece, ']') + 1),
        '{OPENING}' || piece
    ) END, '' ORDER BY number)
    FROM unnest(string_to_array(record.result, '{OPENING}')) WITH ORDINALITY AS pieces (piece, number)
) ELSE record.result END"""
# About what putting them back adds.
ADDED_BYTES_SQL = f"(SELECT coalesce(sum(size), 0)::bigint * 4 / 3 FROM {_OWN})"
ARE_INTACT_SQL = f"""CASE WHEN {_HAS_IMAGES} THEN
    ARRAY(SELECT found[1] FROM regexp_matches(record.result, '{_REFERENCE}', 'g') AS found)
    <@ ARRAY(SELECT digest::text FROM {_BYTES} AND blob.digest = encode(sha256(content), 'hex'))
ELSE true END"""


class Taken(NamedTuple):
    digest: str
    media_type: str
    content: bytes


def without_references(encoded: bytes) -> bytes:
    """Any JSON that is stored as a result passes through this."""
    return encoded.replace(OPENING.encode(), _ESCAPED_OPENING.encode())


def taken_out(encoded: bytes) -> tuple[bytes, list[Taken]]:
    """The JSON with references, and the images that they stand for."""
    encoded = without_references(encoded)
    images: dict[str, Taken] = {}
    pieces, at = [], 0
    for start, end in sorted(_runs(encoded))[:MAX_REFERENCES]:
        if image := _image_in(encoded[start:end]):
            images[image.digest] = image
            pieces += [encoded[at:start], f"{OPENING}{image.digest}, {len(image.content)} bytes]".encode()]
            at = end
    return (b"".join([*pieces, encoded[at:]]) if images else encoded), list(images.values())


def whole(record_id: int, result: str) -> str:
    """A record's result with its images. Empty if retention has just dropped it."""
    if OPENING not in result:
        return result
    statement = f"SELECT {WHOLE_SQL} FROM audit_callrecord AS record WHERE id = %s"
    return str(sql.rows(statement, [record_id], prepare=False)[0][0])


def whole_size(result: str) -> int:
    """In bytes. One with no images is only counted in characters, which costs nothing."""
    if OPENING not in result:
        return len(result)
    added = sum(-(-int(found[2]) // 3) * 4 - len(found[0]) for found in re.finditer(_REFERENCE, result))
    return len(result.encode()) + added


def _runs(encoded: bytes) -> Iterator[tuple[int, int]]:
    # A long text is only probed, which passes over nothing but an image of a few kilobytes.
    probes = range(0, len(encoded), PROBED_EVERY)
    if len(probes) > 4 and not any(_INSIDE_BASE64.match(encoded, at) for at in probes):
        return
    for signature in _SIGNATURES:
        at = 0
        # Bounded, so that no text can make this slow.
        for _ in range(10 * MAX_REFERENCES):
            if (at := encoded.find(signature, at)) < 0:
                break
            if run := _BASE64.match(encoded, at):
                yield run.span()
            at = run.end() if run else at + 1


def _image_in(base64: bytes) -> Taken | None:
    if len(base64) % 4 or not (media_type := raster_type(b64decode(base64[:40]))):
        return None
    content = b64decode(base64)
    # It must come back letter for letter.
    return Taken(digest_of(content), media_type, content) if b64encode(content) == base64 else None
