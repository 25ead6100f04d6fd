"""Calls under a quota, with an empty window and a full one, against calls under none.

Its numbers are the rounds, the seconds of each, and the calls that fill the window.
"""

import time

from benchmarks.parts.governed import add_server, govern
from benchmarks.parts.meters import report
from benchmarks.parts.peers import Peers
from benchmarks.parts.rounds import compare
from tests.harness.site import Site

QUOTA = {"max": 10**12, "window": "30d", "sum": "args.amount"}
# With a sequence, so that the sealer leaves them alone.
FILL = """
    INSERT INTO audit_callrecord (
        call_id, created_at, status, caller_id, caller_name, caller_groups, agent_id, agent_code, trace_id, server_id,
        server_code, tool_name, tool_hash, read_only, effect, policy_text, approver_name, reason, arguments, result,
        fingerprint, sequence)
    SELECT gen_random_uuid(), now() - random() * interval '29 days', 'succeeded', 1, 'admin', '[]', %(agent)s, 'bench',
        '', %(server)s, 'full', 'echo', '', false, 'ALLOW', '', '', '',
        format('{"text":"%%s","amount":%%s}', md5(n::text), round((random() * 900)::numeric, 2)), '', '', -n
    FROM generate_series(1, %(calls)s) AS n"""
SPENT = "SELECT sum((arguments::json ->> 'amount')::numeric) FROM audit_callrecord WHERE server_id = %s"


def main(rounds=5, seconds=3, calls=200_000):
    with Peers() as peers, Site() as site:
        plain = govern(site, "no quota", peers.upstream)
        limited = [add_server(plain, code, transportType=2, endpoint=peers.upstream) for code in ("empty", "full")]
        ids = [site.sql("SELECT id FROM servers_mcpserver WHERE code = %s", [each.name])[0][0] for each in limited]
        site.sql(FILL, {"calls": calls, "agent": plain.agent_id, "server": ids[1]})
        site.sql("ANALYZE audit_callrecord")
        rules = []
        for server in ids:
            began, rule = (
                time.perf_counter(),
                {"serverId": server, "toolName": "echo", "effect": "DENY", "quota": QUOTA},
            )
            rules.append(site.api.post("/api/policy", json=rule, timeout=300).raise_for_status().json())
        print(f"Saving a quota that starts from {calls:,} logged calls took {time.perf_counter() - began:.1f} s.")

        base, empty, full = compare([plain, *limited], rounds, seconds=seconds)
        report(
            "calls a second under a quota", f"{empty.rate / base.rate:.2f}×", "≥ 0.7×", empty.rate >= 0.7 * base.rate
        )
        report("with a full window", f"{full.rate / empty.rate:.2f}×", "≥ 0.9×", full.rate >= 0.9 * empty.rate)
        for rule in rules:
            [total] = site.api.get(f"/api/policy/{rule['id']}").json()["quotaTotals"]
            assert total["spent"] == float(site.sql(SPENT, [rule["serverId"]])[0][0]), total
