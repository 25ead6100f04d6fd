"""Calls of a tool with every kind of label, under a rule that reads the trail, against calls of one with none.

Its numbers are the rounds and the seconds of each.
"""

from benchmarks.parts.governed import add_server, check_records, govern
from benchmarks.parts.meters import report
from benchmarks.parts.peers import Peers
from benchmarks.parts.rounds import compare
from tests.harness.site import Site

# Each call reads the trail, is searched for links, leaves a new mark, and has its result read for trusted values.
LABELS = {"labels": ["orders"], "flow": {"targets": [], "trustedFields": ["*"]}}


def main(rounds=5, seconds=3):
    with Peers() as peers, Site() as site:
        plain = govern(site, "no labels", peers.upstream)
        labelled = add_server(plain, "labelled", transportType=2, endpoint=peers.upstream)
        ((tool, server),) = site.sql("SELECT id, server_id FROM servers_tool WHERE wire_name = %s", [labelled.tool])
        site.api.patch(f"/api/tool/{tool}", json=LABELS).raise_for_status()
        site.create("policy", serverId=server, toolName="echo", effect="DENY", condition="size(trail.labels) > 1")

        base, figures = compare([plain, labelled], rounds, seconds=seconds)
        share = figures.rate / base.rate
        report("calls a second with flow", f"{share:.2f}×", "≥ 0.7×", share >= 0.7)
        check_records(plain, labelled)
        assert site.sql("SELECT count(*) FROM flow_mark WHERE kind = 'written'")[0][0] > 0
