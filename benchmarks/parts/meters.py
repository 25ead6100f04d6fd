import time
from contextlib import suppress

import psutil

ROLES = ("web", "worker", "tasks", "beat", "postgres", "valkey")


def cpu_seconds(pids):
    """Of these processes and all below them, living or ended."""
    total = 0
    for root in map(psutil.Process, pids):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


class CpuMeter:
    """What a site's roles, some other processes, and this one as the load have used since it was made."""

    def __init__(self, site, **others):
        self._pids = {role: site.pids(role) for role in ("web", "worker", "postgres", "valkey")}
        self._pids |= {name: [pid] for name, pid in others.items()}
        self._before = self._used()

    def _used(self):
        return {name: cpu_seconds(pids) for name, pids in self._pids.items()} | {"load": time.process_time()}

    def per(self, count):
        """In milliseconds, as text."""
        return ", ".join(
            f"{name} {(now - self._before[name]) * 1000 / count:.1f}" for name, now in self._used().items()
        )


def megabytes(pid):
    return psutil.Process(pid).memory_info().rss / 1e6


def report(measure, figure, target, met):
    print(f"| {measure} | {figure} | {target} | {'met' if met else 'missed'} |", flush=True)
