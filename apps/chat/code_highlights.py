"""Code as coloured HTML, in bounded time.

Pygments' patterns can backtrack for minutes, holding the interpreter's lock, and no thread can stop them. So they run
in a child process, which starts with the first code block and ends itself when a block takes too long.
"""

import atexit
import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from django.utils.html import escape

MAX_CHARACTERS = 20_000
BLOCK_SECONDS = 0.5
IMPORT_ROOT = Path(__file__).resolve().parents[2]


class _Child:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._process: Any = None

    def ask(self, code: str, language: str) -> str | None:
        if self._process is None or self._process.poll() is not None:
            self._start()
        with suppress(BrokenPipeError):
            print(json.dumps([code, language, BLOCK_SECONDS]), file=self._process.stdin, flush=True)
        if (answer := self._process.stdout.readline()).endswith("\n"):
            return json.loads(answer)
        self.stop()
        return None

    def _start(self) -> None:
        self.stop()
        self._process = subprocess.Popen(
            [sys.executable, "-m", "apps.chat.highlight_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=IMPORT_ROOT,
            env={},
            start_new_session=True,
        )

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


_child = _Child()
atexit.register(_child.stop)
# A text is rendered again each time it grows, and most of its blocks have not changed.
_remembered = lru_cache(maxsize=64)(_child.ask)


def highlighted(code: str, language: str, *, deadline: float) -> str:
    """Plain if the language is unknown, the code long or slow, or the child not free by `deadline` (monotonic)."""
    patience = deadline - time.monotonic()
    if not language or len(code) > MAX_CHARACTERS or patience <= 0 or not _child.lock.acquire(timeout=patience):
        return escape(code)
    try:
        return _remembered(code, language) or escape(code)
    finally:
        _child.lock.release()
