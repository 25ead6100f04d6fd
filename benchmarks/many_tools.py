"""An agent's assembly, the tool square and the agent's form with 2,000 tools, against an agent with ten.

Its number is the rounds.
"""

import time
from statistics import median

from benchmarks.parts.governed import govern
from benchmarks.parts.meters import report
from benchmarks.parts.peers import Peers
from tests.harness.site import Site

PAGES = {
    "the assembly": "/admin/assembly/{}",
    "the tool square": "/api/agent/{}/square",
    "a search of the square": "/api/agent/{}/square?keyword=tool_7&bound=true",
    "the agent's form": "/admin/agents/agent/{}/change/",
}


def load(client, address):
    """Milliseconds and kilobytes."""
    began = time.perf_counter()
    reply = client.get(address).raise_for_status()
    return (time.perf_counter() - began) * 1000, len(reply.content) / 1000


def compare(name, cases, address, rounds, prepare=None):
    def visit(target, client):
        if prepare:
            prepare(target)
        return load(client, address.format(target.agent_id))

    taken = [[visit(*case) for case in cases] for _ in range(rounds + 1)][1:]
    (few, small), (many, large) = (map(median, zip(*each, strict=True)) for each in zip(*taken, strict=True))
    print(f"| {name} | {few:.1f} ms, {small:.0f} kB | {many:.1f} ms, {large:.0f} kB | {many / few:.1f}× |", flush=True)
    return many / few, large


def change(target):
    """Every process must then read its snapshot again."""
    target.site.api.patch(f"/api/agent/{target.agent_id}", json={"name": f"Bench {time.time()}"}).raise_for_status()


def main(rounds=25):
    with Peers() as peers, Site() as small, Site() as large:
        # More rules would deny nearly every tool, and a tool that is not offered costs less.
        targets = [
            govern(small, "Few", f"{peers.upstream}/10", rules=15),
            govern(large, "Many", peers.upstream, tools=2000, rules=15),
        ]
        cases = [(target, target.site.sign_in()) for target in targets]
        for (target, client), count in zip(cases, (10, 2001), strict=True):
            assert len(target.site.api.get(f"/api/agent/{target.agent_id}/assembly").json()["tools"]) == count
            assert "Tools offered" in client.get(PAGES["the assembly"].format(target.agent_id)).text
        print("\n| | 10 tools | 2,000 tools | ratio |\n|---|---|---|---|")
        (ratio, size), *_ = [compare(name, cases, address, rounds) for name, address in PAGES.items()]
        compare("the assembly, first after a change", cases, PAGES["the assembly"], rounds // 3 + 1, change)
    report("the assembly page with 2,000 tools, against ten", f"{ratio:.1f}×, {size:.0f} kB", "≤ 3×", ratio <= 3)
