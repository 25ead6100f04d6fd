"""The worker's side of the reader process."""

import json
import logging
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apps.core.wordings import Reason
from apps.knowledge import document_limits
from apps.knowledge.reasons import Why

logger = logging.getLogger(__name__)

IMPORT_ROOT = Path(__file__).resolve().parents[2]


class Unreadable(Exception):
    """The message says why, and what to do."""


@dataclass(frozen=True)
class Chunk:
    text: str
    heading: str = ""
    page: int | None = None


@dataclass(frozen=True)
class Extracted:
    title: str
    chunks: list[Chunk]
    warning: str


def extract(content: bytes, suffix: str) -> Extracted:
    found = run_reader("apps.knowledge.reader", suffix, content, document_limits.READER_SECONDS)
    if not found.get("passages"):
        raise Unreadable(sentence_for(found.get("error", "no_text")))
    chunks = [Chunk(**passage) for passage in found["passages"]]
    return Extracted(found.get("title", ""), chunks, warning_of(found))


def run_reader(module: str, kind: str, content: bytes, seconds: int) -> dict[str, Any]:
    """What the module found, or the cause of its failure under `error`."""
    try:
        # No environment: the parsers get none of our secrets. A session of its own: Ctrl-C is not the file's fault.
        reader = subprocess.run(
            [sys.executable, "-m", module, kind],
            input=content,
            capture_output=True,
            cwd=IMPORT_ROOT,
            env={"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        return {"error": "too_complex"}
    if reader.returncode:
        logger.info("The reader failed on a %s file: %s", kind, reader.stderr[-500:].decode(errors="replace"))
        return {"error": "damaged"}
    return json.loads(reader.stdout)


def sentence_for(cause: str) -> str:
    return {
        "damaged": Why.FILE_DAMAGED(),
        "no_text": Why.FILE_WITHOUT_TEXT(),
        "office_password": Why.FILE_HAS_PASSWORD(),
        "old_word": Why.FILE_OF_OLD_WORD(),
        "password": Why.PDF_HAS_PASSWORD(),
        "scanned": Why.PDF_IS_SCAN(),
        "too_complex": Why.FILE_TOO_COMPLEX(),
        "too_much_text": Why.FILE_TOO_LONG(limit=document_limits.MAX_TEXT_BYTES >> 20),
    }[cause]


def warning_of(found: dict[str, Any]) -> str:
    warnings = []
    if pages := found.get("scanned_pages"):
        warnings.append(Why.PAGES_ARE_PICTURES(pages=_listed(pages)))
    if page := found.get("no_tables_from_page"):
        warnings.append(Why.TABLES_READ_AS_TEXT(page=page))
    if sheets := found.get("hidden_sheets"):
        warnings.append(Why.SHEETS_ARE_HIDDEN(sheets=_listed(sheets)))
    return Reason.join(*warnings)


def _listed(items: list[int] | list[str]) -> str:
    return ", ".join(map(str, items[:20])) + ("…" if len(items) > 20 else "")
