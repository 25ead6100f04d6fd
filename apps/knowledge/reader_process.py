"""The frame of a process that reads one file: its limits, its input and its answer. It does not import Django."""

import csv
import json
import resource
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress

from apps.knowledge import document_limits
from apps.knowledge.reading.findings import Unreadable


def serve(read: Callable[[bytes, str], Mapping[str, object]], seconds: int) -> None:
    # The processor limit also ends a reader whose worker was killed. macOS refuses a limit on memory.
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    with suppress(ValueError):
        resource.setrlimit(
            resource.RLIMIT_DATA, (document_limits.READER_MEMORY_BYTES, document_limits.READER_MEMORY_BYTES)
        )
    csv.field_size_limit(document_limits.MAX_TEXT_BYTES)
    try:
        sys.stdout.write(json.dumps(read(sys.stdin.buffer.read(), sys.argv[1].lower())))
    except Unreadable as error:
        json.dump({"error": str(error)}, sys.stdout)
    except (MemoryError, RecursionError):
        json.dump({"error": "too_complex"}, sys.stdout)
