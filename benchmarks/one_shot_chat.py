"""`POST /api/chat` from 16 clients with an instant model, against the baseline commit.

`python -m benchmarks one_shot_chat ROUNDS SECONDS`
"""

import asyncio
import random
import time
from statistics import median

import aiohttp
import uvloop

from benchmarks.parts.baseline import COMMIT, baseline_site
from benchmarks.parts.light_model import LightModel
from benchmarks.parts.load import CLIENTS
from benchmarks.parts.meters import CpuMeter, report
from tests.conversations import build_agent
from tests.harness.site import Site
from tests.scripted_model import text

WARM_UP_SECONDS = 3
WORDS = ["what", "is", "the", "status", "of", "order", "#4711", "订单", "café", '"urgent"', "please?"]


def reply(request):
    return [text(f"You said: {request.text}")]


async def chat(site, agent, seconds):
    """How many turns were taken, in how many seconds. Each starts a session."""

    async def keep_asking(client):
        turns = 0
        while time.monotonic() - began < seconds:
            message = " ".join(random.choices(WORDS, k=random.randint(3, 30)))
            async with client.post("/api/chat", json={"agentId": agent["id"], "message": message}) as response:
                result = await response.json()
            assert result["answer"] == f"You said: {message}", result
            turns += 1
        return turns

    headers = {"Authorization": f"Bearer {site.admin_key}"}
    async with aiohttp.ClientSession(site.url, headers=headers, raise_for_status=True) as client:
        began = time.monotonic()
        return sum(await asyncio.gather(*(keep_asking(client) for _ in range(CLIENTS)))), time.monotonic() - began


def rate(name, site, agent, model, seconds):
    meter = CpuMeter(site, model=model.process.pid)
    turns, took = uvloop.run(chat(site, agent, seconds))
    print(f"{name}: {turns / took:.0f} turns a second. CPU ms a turn: {meter.per(turns)}", flush=True)
    return turns / took


def main(rounds=5, seconds=6):
    with LightModel(reply) as model, Site() as today, baseline_site() as earlier:
        sides = [(name, site, build_agent(site, model)) for name, site in (("now", today), (COMMIT, earlier))]
        for _, site, agent in sides:
            uvloop.run(chat(site, agent, WARM_UP_SECONDS))
        rates = [[rate(*side, model, seconds) for side in sides] for _ in range(rounds)]
    ratio = median(ours / theirs for ours, theirs in rates)
    figure = f"{ratio:.1f}× ({median(ours for ours, _ in rates):.0f} a second)"
    report(f"`POST /api/chat`, turns a second against {COMMIT}", figure, "≥ 2×", ratio >= 2)
