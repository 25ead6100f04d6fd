import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

# Defines `name ID` in a shell, which prints what `guest_is_running` takes.
NAME_IN_SHELL = "name() { cut -d' ' -f1,22 /proc/$1/stat | tr ' ' @; }"


def wait_for(predicate, timeout=60, what=None):
    """Return the first true value of `predicate()`, or fail the test when the time is up."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or predicate}; its last value was {value!r}")
        time.sleep(0.05)
    return value


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def guest_is_running(name):
    """A process in a sandbox has an id of its own there, so it names itself as "ID@START", from its /proc/ID/stat."""
    pid, start = name.split("@")
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            facts = (folder / "stat").read_bytes().rpartition(b")")[2].decode().split()
            if facts[19] == start and re.search(rf"^NSpid:.*\t{pid}$", (folder / "status").read_text(), re.MULTILINE):
                return facts[0] != "Z"
    return False
