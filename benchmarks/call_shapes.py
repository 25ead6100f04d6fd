"""Calls to a stdio server and to one that answers by SSE, and calls that carry a megabyte, in interleaved rounds.

Its numbers are the rounds, the seconds of each, and 1 for only the transports or 2 for only the megabytes.
"""

import asyncio
import sys
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.parts import load, payloads
from benchmarks.parts.baseline import baseline_site
from benchmarks.parts.governed import add_server, check_records, govern
from benchmarks.parts.meters import report
from benchmarks.parts.peers import Peers
from benchmarks.parts.rounds import compare
from tests.harness.site import Site

STDIO = {
    "transportType": 3,
    "command": sys.executable,
    "args": ["-m", "benchmarks.parts.upstream", "stdio"],
    "envVars": {"PYTHONPATH": str(Path(__file__).parent.parent)},
}
# What is measured: the upstream's address, and the payload.
MEGABYTES = {
    "a 1 MB text result": ("document", payloads.document),
    "a 1 MB structured result": ("table", payloads.table),
    "a 1 MB text argument": ("upload", payloads.document),
    "a 1 MB argument of rows, each checked by the schema": ("upload", payloads.table),
}


def compare_transports(plain, upstream, rounds, seconds):
    servers = {"stdio": STDIO, "sse": {"transportType": 2, "endpoint": f"{upstream}/sse"}}
    targets = [add_server(plain, code, **fields) for code, fields in servers.items()]
    base, *others = compare([plain, *targets], rounds, seconds=seconds)
    for name, figures in zip(["a stdio server", "a server that answers by SSE"], others, strict=True):
        share = figures.rate / base.rate
        report(f"calls a second to {name}, against plain HTTP", f"{share:.2f}×", "≥ 0.85×", share >= 0.85)
    return targets


async def large_call(connection, kind, make, variant):
    """The seconds that one call takes. Preparing it and checking its reply are left out."""
    number = next(load.numbers)
    text, content = f"call {number}", make(variant)
    body = connection.request(number, text=text, amount=variant)
    if kind == "upload":
        body = b'%s,"%s":%s}}}' % (body.removesuffix(b"}}}"), make.__name__.encode(), payloads.as_json(make, variant))
    began = time.perf_counter()
    reply = await connection.send(body)
    seconds = time.perf_counter() - began
    match kind:
        case "document":
            connection.check(reply, [text, content])
        case "table":
            connection.check(reply, [text], {"rows": content})
        case "upload":
            connection.check(reply, [text, payloads.digest(content)])
    return seconds


def run_large(target, kind, make):
    async def client():
        async with load.Connection(target) as connection:
            spent = 0
            for variant in range(payloads.VARIANTS):
                spent += await large_call(connection, kind, make, variant)
                # What a gateway does after it has answered belongs to this call, and would fall on the next.
                await asyncio.sleep(0.05)
            return payloads.VARIANTS, spent

    return asyncio.run(client())


def compare_megabytes(plain, upstream, rounds):
    with baseline_site() as old_site:
        old_plain, targets = govern(old_site, "Baseline", upstream), []
        for number, (name, (kind, make)) in enumerate(MEGABYTES.items()):
            server = {"transportType": 2, "endpoint": f"{upstream}/{kind}"}
            pair = [
                replace(add_server(each, f"large{number}", **server), name=each.name) for each in (plain, old_plain)
            ]
            ours, old = (each.milliseconds for each in compare(pair, rounds, run_large, kind=kind, make=make))
            figure = f"{ours / old:.2f}×, {ours:.0f} ms against {old:.0f}"
            report(f"{name}, against the baseline", figure, "≤ 0.33×", ours / old <= 1 / 3)
            targets += pair
        check_records(*targets[1::2])
    return targets[::2]


def main(rounds=5, seconds=3, only=0):
    with Peers() as peers, Site() as site:
        plain, targets = govern(site, "Interlock", peers.upstream), []
        if only != 2:
            targets += compare_transports(plain, peers.upstream, rounds, seconds)
        if only != 1:
            targets += compare_megabytes(plain, peers.upstream, rounds)
        check_records(plain, *targets)
