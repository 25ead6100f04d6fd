"""Several targets measured in turn, round after round, so that a machine's moods fall on all of them alike."""

from statistics import median
from typing import NamedTuple

from benchmarks.parts import load
from benchmarks.parts.governed import wait_until_sealed
from benchmarks.parts.meters import cpu_seconds


class Figures(NamedTuple):
    rate: float
    # CPU milliseconds a call, sealing included.
    web: float
    postgres: float
    tree: float

    @property
    def milliseconds(self):
        """The time for a call, if one client made them."""
        return 1000 / self.rate


def measure(target, run):
    before = {part: cpu_seconds(pids) for part, pids in target.pids.items()}
    calls, seconds = run(target)
    if target.site:
        wait_until_sealed(target.site)
    spent = {part: (cpu_seconds(pids) - before[part]) * 1000 / calls for part, pids in target.pids.items()}
    return Figures(calls / seconds, spent["web"], spent.get("postgres", 0), sum(spent.values()))


def compare(targets, rounds, run=load.run, **options):
    """Each target's median figures, printed and returned. One more round comes first, to warm up."""
    measured = [[measure(target, lambda each: run(each, **options)) for target in targets] for _ in range(rounds + 1)]
    medians = [Figures(*map(median, zip(*taken, strict=True))) for taken in zip(*measured[1:], strict=True)]
    print("\n| | calls/s | CPU ms a call: web | PostgreSQL | whole tree |\n|---|---|---|---|---|")
    for target, (rate, *spent) in zip(targets, medians, strict=True):
        print(f"| {target.name} | {rate:.0f} | {' | '.join(f'{each:.2f}' for each in spent)} |", flush=True)
    return medians
