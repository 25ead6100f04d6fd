"""Keeps the search index up with the chain. It runs in a worker, and a call pays nothing for it.

Sealed records are cut into blocks, and each block gets a signature. A segment holds the signatures of consecutive
blocks. New segments are small, so that few records wait for one, and are merged, so that a search reads few.
"""

from importlib import import_module
from itertools import islice
from typing import Any

from django.db import connection, transaction
from django.db.models import Max

from apps.audit.models import Segment
from apps.audit.search.index import LOCK, START
from apps.audit.search.signatures import NAMES, PAYLOADS
from apps.core.db.transactions import hold_lock

BLOCK_BYTES = 16 * 1024
# So that a block has a bounded number of records, however short they are.
LEAST_BYTES = 128
# A longer record would fill its signature anyway, so it is not read here, and every search reads it.
MOST_BYTES = 128 * 1024
BLOCKS = 16
MERGED_AT_ONCE = 8
TOP_LEVEL = 2
# Enough to fill a new segment.
LOOK_AHEAD = 2 * BLOCKS * BLOCK_BYTES // LEAST_BYTES

_SIZE = " + ".join(f"octet_length({column})" for column in NAMES + PAYLOADS)
_NAMES, _PAYLOADS = (f"concat_ws(' ', {', '.join(columns)})" for columns in (NAMES, PAYLOADS))
# OFFSET keeps the planner to the primary key.
_SEALED = f"""
    audit_entry AS entry LEFT JOIN LATERAL (
        SELECT {", ".join(NAMES + PAYLOADS)}, {_SIZE} AS size FROM audit_callrecord
        WHERE id = entry.record_id AND entry.kind = 'call' OFFSET 0
    ) AS record ON true WHERE entry.sequence >= %(start)s AND entry.sequence < %(stop)s
"""
_SIZES = f"SELECT entry.sequence, greatest(size, {LEAST_BYTES}) FROM {_SEALED} ORDER BY 1"
_TEXTS = f"""
    SELECT width_bucket(entry.sequence, %(starts)s::bigint[]) - 1, bool_or(size > {MOST_BYTES}) IS TRUE,
        string_agg(CASE WHEN size <= {MOST_BYTES} THEN {_NAMES} ELSE '' END, ' '),
        string_agg(CASE WHEN size <= {MOST_BYTES} THEN {_PAYLOADS} ELSE '' END, ' ')
    FROM {_SEALED} GROUP BY 1
"""


@transaction.atomic
def index_batch() -> bool:
    """Does one bounded piece of work, and says whether there was any."""
    hold_lock(LOCK)
    if blank := Segment.objects.filter(block_starts=b"").first():
        # Retention only shortens records, so this has no more blocks than before.
        bounds = _bounds(blank.start, blank.stop)
        _segment(bounds if bounds[-1] == blank.stop else [*bounds, blank.stop], blank.level).save()
        return True
    start = Segment.objects.aggregate(end=Max("stop"))["end"] or 1
    bounds = _bounds(start, start + LOOK_AHEAD)
    firsts = range(0, len(bounds) - BLOCKS, BLOCKS)
    for first in islice(firsts, MERGED_AT_ONCE):
        _segment(bounds[first : first + BLOCKS + 1], level=0).save(force_insert=True)
        _merge()
    return bool(firsts)


def _matrices() -> Any:
    """Imported late, because numpy takes 13 MB that a process with nothing to index can do without."""
    return import_module("apps.audit.search.matrices")


def _bounds(start: int, stop: int) -> list[int]:
    """The sequence at which each full block starts, and the one after the last."""
    bounds, filled = [start], 0
    with connection.cursor() as cursor:
        cursor.execute(_SIZES, {"start": start, "stop": stop})
        for sequence, size in cursor.fetchall():
            filled += size
            if filled >= BLOCK_BYTES:
                bounds.append(sequence + 1)
                filled = 0
    return bounds


def _segment(bounds: list[int], level: int) -> Segment:
    # Eight blocks make a byte, so empty ones fill the last.
    bounds = bounds + [bounds[-1]] * (-(len(bounds) - 1) % 8)
    parts = [_signatures(bounds[first : first + BLOCKS + 1]) for first in range(0, len(bounds) - 1, BLOCKS)]
    block_starts = b"".join(map(START.pack, bounds[:-1]))
    return Segment(bounds[0], bounds[-1], level, block_starts, _matrices().side_by_side(parts))


def _signatures(bounds: list[int]) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(_TEXTS, {"starts": bounds[:-1], "start": bounds[0], "stop": bounds[-1]})
        return _matrices().of_blocks(len(bounds) - 1, cursor.fetchall())


def _merge() -> None:
    for level in range(TOP_LEVEL):
        small = Segment.objects.filter(level=level)
        if small.count() < MERGED_AT_ONCE:
            return
        starts, stops, block_starts, signatures = zip(
            *small.order_by("start").values_list("start", "stop", "block_starts", "signatures"), strict=True
        )
        small.delete()
        merged = Segment(starts[0], stops[-1], level + 1, b"".join(block_starts), _matrices().side_by_side(signatures))
        merged.save(force_insert=True)
