"""A call and the call log's lists, with 2,000 tools, 1,000 rules and a million records, against a new installation.

Its numbers are the records and the rounds.
"""

from benchmarks import call_log
from benchmarks.parts.governed import check_records, govern
from benchmarks.parts.meters import report
from benchmarks.parts.peers import Peers
from benchmarks.parts.rounds import compare
from tests.harness.site import Site


def main(records=1_000_000, rounds=5):
    with Peers() as peers, Site() as small, Site() as large:
        call_log.fill_and_seal(large, records)
        call_log.fill_and_seal(small, call_log.SMALL)
        targets = [govern(small, "New", peers.upstream), govern(large, "Large", peers.upstream, tools=2000, rules=1000)]
        few, many = compare(targets, rounds, seconds=4)
        for target in targets:
            check_records(target)
        call_log.compare_lists(small, large)
    growth = many.web / few.web
    measure = f"web CPU a call with 2,000 tools, 1,000 rules and {records:,} records"
    report(measure, f"{growth:.2f}×", "≤ 1.2×", growth <= 1.2)
