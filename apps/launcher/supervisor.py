"""Child processes that are restarted when they die, and that never outlive their parent."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from apps.launcher import forked_roles, reaper
from apps.launcher.errors import LaunchError

LONGEST_RESTART_PAUSE = 30
STABLE_AFTER = 10  # A child that lived this many seconds is restarted at once.


@dataclass(frozen=True)
class Service:
    name: str
    argv: Sequence[str | Path]
    env: Mapping[str, str] | None = None
    cwd: Path | None = None
    uid: int | None = None
    log: Path | None = None  # Without one, it writes to our own output.
    stop_signal: signal.Signals = signal.SIGTERM
    grace: float = 10
    layer: int = 1
    may_fork: bool = False  # For a `python -m` command with no folder, account or log of its own.


class Child:
    def __init__(self, service: Service, withheld: Sequence[int]) -> None:
        self.service = service
        self.withheld = withheld
        self.pause = 0.0
        self.start()

    def start(self) -> None:
        service = self.service
        self.process: subprocess.Popen[bytes] | forked_roles.Fork
        if service.may_fork and forked_roles.are_safe():
            command = list(map(str, service.argv))
            self.process = forked_roles.Fork(service.name, command, service.env or os.environ, self.withheld)
        else:
            self.process = self._execute()
        born = reaper.birth(psutil.Process(self.process.pid))
        self.entry = reaper.Entry(
            service.name, self.process.pid, born, service.stop_signal, service.grace, service.layer
        )
        self.started = time.monotonic()
        self.restart_at: float | None = None

    def _execute(self) -> subprocess.Popen[bytes]:
        service = self.service
        with open(service.log, "ab", opener=_open_private) if service.log else nullcontext() as log:
            self.log_start = log.tell() if log else 0
            # Its own session keeps Ctrl-C from the child: we stop children ourselves, in order.
            return subprocess.Popen(
                service.argv,
                env=service.env,
                cwd=service.cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                user=service.uid,
                group=service.uid,
                extra_groups=None if service.uid is None else [],
            )

    def obituary(self) -> str:
        status = self.process.returncode or 0
        text = f"{self.service.name} " + (f"was ended by signal {-status}" if status < 0 else f"exited with {status}")
        if not self.service.log:
            return f"{text}."
        with self.service.log.open("rb") as log:
            log.seek(self.log_start)
            last_lines = log.read().decode(errors="replace").splitlines()[-3:]
        return "\n  ".join([f"{text}; its log is {self.service.log}.", *last_lines])


class Supervisor:
    """Runs services until it is closed. A separate reaper process closes it for us if we are killed."""

    def __init__(self, ledger: Path, *, lock: int | None = None, scratch: Path | None = None) -> None:
        """The reaper keeps the descriptor `lock` open until all is stopped, and then removes `scratch`."""
        self.ledger = ledger
        self.children: dict[str, Child] = {}
        reaper.reap(ledger)  # What survived when an earlier supervisor was killed together with its reaper.
        self._reaper = subprocess.Popen(
            [sys.executable, "-P", "-m", reaper.__name__, ledger, *([scratch] if scratch else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            pass_fds=[] if lock is None else [lock],
        )
        assert self._reaper.stdin
        # A child that held these would keep the reaper from seeing our death, and the next start from beginning.
        self._withheld = [self._reaper.stdin.fileno(), *([] if lock is None else [lock])]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def start(self, service: Service) -> Child:
        child = self.children[service.name] = Child(service, self._withheld)
        self._record()
        return child

    def run(self, service: Service) -> None:
        """Run a child that is meant to end."""
        child = self.start(service)
        child.process.wait()
        self.stop(service.name)
        if child.process.returncode:
            raise LaunchError(child.obituary())

    def stop(self, name: str) -> None:
        child = self.children[name]
        reaper.stop([child.entry])
        child.process.wait()
        del self.children[name]
        self._record()

    def wait_until(self, ready: Callable[[], object], what: str, seconds: float = 180) -> None:
        """Poll `ready` during start-up, when a child's death is a failure rather than a reason to restart."""
        deadline = time.monotonic() + seconds
        while not ready():
            for child in self.children.values():
                if child.process.poll() is not None:
                    raise LaunchError(child.obituary())
            if time.monotonic() > deadline:
                raise LaunchError(f"Gave up waiting for {what} after {seconds:.0f} seconds.")
            time.sleep(0.05)

    def restart_dead(self) -> None:
        now = time.monotonic()
        for child in self.children.values():
            if child.process.poll() is None:
                continue
            if child.restart_at is None:
                stable = now - child.started > STABLE_AFTER
                child.pause = 0 if stable else min(2 * child.pause + 0.5, LONGEST_RESTART_PAUSE)
                child.restart_at = now + child.pause
                print(f"Restarting: {child.obituary()}", file=sys.stderr, flush=True)
            if now >= child.restart_at:
                child.start()
                self._record()

    def close(self) -> None:
        reaper.reap(self.ledger)
        for child in self.children.values():
            child.process.poll()
        self._reaper.communicate(b"\n")  # A line rather than the end of input: a fork of ours may hold the pipe.

    def _record(self) -> None:
        reaper.write_ledger(self.ledger, [child.entry for child in self.children.values()])


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
