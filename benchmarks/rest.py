"""REST requests a second from 16 clients, against commit 42450ed, in interleaved rounds."""

import asyncio
import itertools
import json
import time
from collections.abc import Callable
from contextlib import ExitStack
from statistics import median
from typing import Any, NamedTuple

import aiohttp

from benchmarks.parts.baseline import COMMIT, baseline_site
from benchmarks.parts.governed import govern, wait_until_sealed
from benchmarks.parts.load import CLIENTS
from benchmarks.parts.meters import cpu_seconds, report
from benchmarks.parts.peers import Peers
from tests.harness.site import Site

SECONDS = 2
_numbers = itertools.count()


class Ask(NamedTuple):
    path: str
    is_right: Callable[[Any], bool]
    body: Any = None


class Route(NamedTuple):
    name: str
    times: int  # The target, against COMMIT.
    ask: Callable[[int], Ask]


def routes_of(site, upstream):
    """The call comes first, and so fills the log."""
    govern(site, "Interlock", upstream)
    (agent,) = site.api.get("/api/agent?keyword=Bench").json()["items"]
    rules = site.api.get("/api/policy?size=100").json()["items"]
    groups = {site.create("group", name=f"Team {number}")["id"] for number in range(5)}

    def call(number):
        body = {"tool": "up__echo", "arguments": {"text": f"call {number}", "amount": number % 500}}
        echoed = [{"type": "text", "text": f"call {number}"}]
        return Ask(f"/api/agent/{agent['id']}/call", lambda reply: reply["result"]["content"] == echoed, body)

    def one_agent(number):
        return Ask(f"/api/agent/{agent['id']}", lambda reply: reply == agent)

    def one_rule(number):
        rule = rules[number % len(rules)]
        return Ask(f"/api/policy/{rule['id']}", lambda reply: reply["toolName"] == rule["toolName"])

    def few_groups(number):
        return Ask("/api/group", lambda reply: groups <= {group["id"] for group in reply["items"]})

    def log_page(number):
        path = f"/api/call-log?page={1 + number % 3}"
        return Ask(path, lambda reply: [record["toolName"] for record in reply["items"]] == ["echo"] * 10)

    return [
        Route("`POST /api/agent/{id}/call`", 3, call),
        Route("`GET` of an agent", 2, one_agent),
        # Since COMMIT its reply also names the rules that it outranks, for which the others are read.
        Route("`GET` of a rule", 2, one_rule),
        Route("`GET` of a few groups", 2, few_groups),
        Route("`GET` of a page of the call log", 2, log_page),
    ]


async def ask_for(seconds, site, route):
    """Returns how many requests were answered."""
    end = time.monotonic() + seconds

    async def client(session):
        answered = 0
        while time.monotonic() < end:
            ask = route.ask(next(_numbers))
            async with session.request("POST" if ask.body else "GET", ask.path, json=ask.body) as response:
                reply = await response.read()
            assert response.status == 200, (ask.path, reply)
            assert ask.is_right(json.loads(reply)), (ask.path, reply)
            answered += 1
        return answered

    async with aiohttp.ClientSession(site.url, headers={"Authorization": f"Bearer {site.admin_key}"}) as session:
        return sum(await asyncio.gather(*(client(session) for _ in range(CLIENTS))))


def measure(site, route):
    """Requests a second, and the web process's CPU milliseconds for each."""
    web = site.pids("web")
    began, before = time.monotonic(), cpu_seconds(web)
    answered = asyncio.run(ask_for(SECONDS, site, route))
    figures = answered / (time.monotonic() - began), (cpu_seconds(web) - before) * 1000 / answered
    wait_until_sealed(site)
    return figures


def main(rounds=5):
    with ExitStack() as stack:
        peers, *sites = (stack.enter_context(part) for part in (Peers(), baseline_site(), Site()))
        for pair in zip(*(routes_of(site, peers.upstream) for site in sites), strict=True):
            _warm_up, *measured = (list(map(measure, sites, pair)) for _ in range(1 + rounds))
            (old_rate, old_cpu), (rate, cpu) = (
                map(median, zip(*of_site, strict=True)) for of_site in zip(*measured, strict=True)
            )
            name, times, _ = pair[0]
            figure = f"{rate / old_rate:.1f}× ({old_rate:.0f} → {rate:.0f}; CPU {old_cpu:.1f} → {cpu:.1f} ms)"
            report(f"{name} a second, against {COMMIT}", figure, f"≥ {times}×", rate >= times * old_rate)
