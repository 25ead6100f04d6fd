"""One user's small call beside another user's heavy ones, as a ratio to its time alone."""

import asyncio
import itertools
import json
import socket
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median, quantiles

import aiohttp

from apps.launcher.address import Address
from apps.launcher.supervisor import Service
from benchmarks.parts import load, loud_upstream
from benchmarks.parts.meters import megabytes
from tests.harness.site import Site
from tests.harness.waiting import wait_for

ALONE_SECONDS = 3
PAUSE_SECONDS = 0.02
KEYS = 4

# The tool, how many calls, how many of them at once, and the bytes of each one's arguments.
NEIGHBOURS = {
    "fifty results of 10 MB": ("big", 50, 50, 0),
    "floods of 20,000 log messages": ("flood", 8, 4, 0),
    "512 copies of a held call": ("pay", 512, 512, 0),
    "144 refused calls of 4 MB": ("erase", 144, 16, 4_000_000),
}


def be_neighbour(url, keys, tool, calls, at_once, size):
    """In a process of its own. Returns how often each HTTP status came."""
    filler = json.dumps(loud_upstream.BIG[100 : 100 + size].decode()).encode()
    numbers, statuses = itertools.count(), Counter()

    async def client(session):
        while (number := next(numbers)) < calls:
            params = {"name": f"loud__{tool}", "arguments": {"n": 0 if tool == "pay" else number, "text": "FILLER"}}
            body = json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}).encode()
            headers = {"Authorization": f"Bearer {keys[number % KEYS]}"}
            async with session.post(url, data=body.replace(b'"FILLER"', filler), headers=headers) as reply:
                received = sum([len(chunk) async for chunk in reply.content.iter_any()])
                assert tool != "big" or received > loud_upstream.RESULT_BYTES
                statuses[reply.status] += 1

    async def clients():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            await asyncio.gather(*(client(session) for _ in range(at_once)))

    asyncio.run(clients())
    return statuses


async def small_calls(target, done):
    """Each call's seconds, how many were turned away, and the web process's greatest size."""
    seconds, failures, peak = [], 0, 0
    async with load.Connection(target) as connection:
        while not done():
            began = time.monotonic()
            try:
                await connection.call()
                seconds.append(time.monotonic() - began)
            except AssertionError:
                failures += 1
            peak = max(peak, megabytes(*target.pids["web"]))
            await asyncio.sleep(PAUSE_SECONDS)
    return seconds, failures, peak


def start_upstream(site, code):
    address = Address.free()
    site.supervisor.start(Service(code, [sys.executable, loud_upstream.__file__, str(address.port)], site.env))

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", address.port)) == 0

    wait_for(listens, what="the upstream server")
    server = site.create("mcp-server", name=code, code=code, transportType=2, endpoint=f"{address.url}/mcp")
    assert site.api.post(f"/api/mcp-server/{server['id']}/test-connection").json()["status"] == "connected"
    return server["id"]


def set_up(site):
    """Returns the small caller, and the neighbour's keys."""
    agent = site.create("agent", name="Shared")["id"]
    servers = [start_upstream(site, code) for code in ("quiet", "loud")]
    site.api.put(f"/api/agent/{agent}/mcp-servers", json={"mcpServerIds": servers}).raise_for_status()
    for tool, effect in {"echo": "ALLOW", "big": "ALLOW", "flood": "ALLOW", "erase": "DENY"}.items():
        site.create("policy", agentId=agent, toolName=tool, effect=effect)
    neighbour = site.make_user("neighbour", roles=["Operator"])
    keys = [site.create("key", name=f"key {n}", agentId=agent, userId=neighbour.id)["key"] for n in range(KEYS)]
    own = site.create("key", name="small", agentId=agent)["key"]
    return load.Target("small", f"{site.url}/mcp", own, "quiet__echo", {"web": site.pids("web")}), keys


def main():
    def database_megabytes():
        return site.sql("SELECT pg_database_size(current_database())")[0][0] / 1e6

    with Site(env={"INTERLOCK_APPROVAL_WAIT": 8}) as site, ProcessPoolExecutor(1, get_context("spawn")) as process:
        target, keys = set_up(site)
        process.submit(be_neighbour, target.url, keys, "echo", 1, 1, 0).result()
        until = time.monotonic() + ALONE_SECONDS
        alone = median(asyncio.run(small_calls(target, lambda: time.monotonic() > until))[0])
        print(f"\nAlone, the median call takes {alone * 1000:.1f} ms.\n")
        print("| beside | median | 95th percentile | slowest | turned away | web MB | database grew, MB | neighbour |")
        print("|---|---|---|---|---|---|---|---|")
        for name, behaviour in NEIGHBOURS.items():
            size_before, began = database_megabytes(), time.monotonic()
            neighbour = process.submit(be_neighbour, target.url, keys, *behaviour)
            seconds, failures, peak = asyncio.run(small_calls(target, neighbour.done))
            figures = median(seconds), quantiles(seconds, n=20, method="inclusive")[-1], max(seconds)
            ratios = " | ".join(f"{figure / alone:.1f}×" for figure in figures)
            answers = ", ".join(f"{count} × {status}" for status, count in sorted(neighbour.result().items()))
            grown, took = database_megabytes() - size_before, time.monotonic() - began
            print(
                f"| {name} | {ratios} | {failures} | {peak:.0f} | {grown:.0f} | {answers} in {took:.0f} s |", flush=True
            )
