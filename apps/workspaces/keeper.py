"""Starts one task's sandbox, writes its log, and has it stopped however the worker goes.

A script on the standard library alone. Standard input brings the job as one line of JSON, then a byte now and then
while the worker lives; its end means "stop". Standard output gets the ending, as JSON.
"""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any, BinaryIO

# The sandbox's warden ends the command well within this time.
STOP_SECONDS = 10
MAX_TAIL_BYTES = 1 << 20
CHUNK_BYTES = 1 << 16
MARKER = b"\n[The log reached its limit. Its last lines are added when the task ends.]\n"
OMITTED = b"[%d bytes were left out.]\n"


class CappedLog:
    """Keeps the beginning and the end, where the cause of a failure usually is."""

    def __init__(self, file: BinaryIO, limit: int) -> None:
        self.file = file
        self.tail_limit = min(limit // 4, MAX_TAIL_BYTES)
        self.room = limit - self.tail_limit - len(MARKER + OMITTED % sys.maxsize)
        self.tail = bytearray()
        self.omitted = 0

    def write(self, data: bytes) -> None:
        head, rest = data[: self.room], data[self.room :]
        self.room -= len(head)
        self.file.write(head)
        self.tail += rest
        if (excess := len(self.tail) - self.tail_limit) > 0:
            if not self.omitted:
                self.file.write(MARKER)
            self.omitted += excess
            del self.tail[:excess]
        self.file.flush()

    def close(self) -> None:
        self.file.write((OMITTED % self.omitted if self.omitted else b"") + self.tail)
        self.file.close()


def watch(child: subprocess.Popen[bytes], output: int, log: CappedLog, job: dict[str, Any]) -> str:
    """Copy output until the command ends, and say why it did."""
    started = heard = time.monotonic()
    reason, kill_at = "", float("inf")
    sources = [output, 0]
    while child.poll() is None and time.monotonic() < kill_at:
        for source in select.select(sources, [], [], 0.1)[0]:
            if not (data := os.read(source, CHUNK_BYTES)):
                sources.remove(source)
            elif source == output:
                log.write(data)
            else:
                heard = time.monotonic()
        now = time.monotonic()
        reasons = {
            "stopped": 0 not in sources,
            "abandoned": now - heard > job["patience"],
            "timeout": now - started > job["timeout"],
        }
        if reason := reason or next((name for name, holds in reasons.items() if holds), ""):
            # Again and again, because a warden that is still starting misses it.
            signal_group(child.pid, signal.SIGTERM)
            kill_at = min(kill_at, now + STOP_SECONDS)
    return reason or "exited"


def drain(output: int, log: CappedLog) -> None:
    # Bounded, because on macOS a process that left the group may hold the pipe and go on writing.
    for _ in range(MAX_TAIL_BYTES // CHUNK_BYTES):
        if not (select.select([output], [], [], 0)[0] and (data := os.read(output, CHUNK_BYTES))):
            break
        log.write(data)
    log.close()


def signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def run(job: dict[str, Any]) -> dict[str, Any]:
    output, sink = os.pipe()
    try:
        log = CappedLog(open(job["log"], "xb"), job["log_limit"])  # noqa: SIM115
        child = subprocess.Popen(
            job["command"],
            env={},
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            pass_fds=[job["descriptor"]],
            start_new_session=True,
        )
    except OSError as error:
        return {"reason": "unstartable", "detail": f"{error.strerror}: {error.filename}"}
    os.close(sink)
    os.close(job["descriptor"])
    try:
        reason = watch(child, output, log, job)
        signal_group(child.pid, signal.SIGKILL)
        drain(output, log)
    except OSError as error:
        return {"reason": "unwritable", "detail": error.strerror}
    return {"reason": reason}


if __name__ == "__main__":
    # A service manager signals every process at once. The command must still be ended, so wait for the worker's word.
    signal.signal(signal.SIGTERM, lambda *_: None)
    ending = run(json.loads(sys.stdin.buffer.readline()))
    with suppress(BrokenPipeError):
        os.write(1, json.dumps(ending).encode())
