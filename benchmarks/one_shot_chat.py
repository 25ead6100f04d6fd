"""`POST /api/chat` from 16 clients with an instant model, against the baseline commit, and `/v1` against it.

`python -m benchmarks one_shot_chat ROUNDS SECONDS`
"""

import asyncio
import random
import time
from statistics import median
from timeit import timeit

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
LONG_HISTORY = 200
TIMED_REQUESTS = 15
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


def time_openai_api(site, agent):
    """One client takes each way in turn, so that all meet the same load."""

    def said(role="user"):
        return {"role": role, "content": " ".join(random.choices(WORDS, k=30))}

    def rest(**body):
        body |= {"agentId": agent["id"], "message": said()["content"]}
        return site.api.post("/api/chat", json=body).raise_for_status().json()["sessionId"]

    def complete(history):
        body = {"model": agent["code"], "messages": [*history, said()]}
        response = site.api.post("/v1/chat/completions", json=body).raise_for_status()
        history[:] = [*body["messages"], response.json()["choices"][0]["message"]]
        return response.headers["Interlock-Session-Id"]

    def unknown_history():
        return [said(role) for _ in range(LONG_HISTORY // 2) for role in ("user", "assistant")]

    session_id, going_on = complete(unknown_history()), unknown_history()
    complete(going_on)
    ways = {
        "short": rest,
        "long": lambda: rest(sessionId=session_id),
        "1 message": lambda: complete([]),
        f"{LONG_HISTORY} messages of its own session": lambda: complete(going_on),
        f"{LONG_HISTORY} messages that it has not seen": lambda: complete(unknown_history()),
    }
    times = [[timeit(way, number=1) for way in ways.values()] for _ in range(TIMED_REQUESTS)]
    short, long, *ours = map(median, zip(*times, strict=True))
    for name, took, plain in zip(list(ways)[2:], ours, (short, long, long), strict=True):
        print(f"/v1 with {name}: {took * 1000:.0f} ms, {took / plain:.2f}× /api/chat with as many", flush=True)


def main(rounds=5, seconds=6):
    with LightModel(reply) as model, Site() as today, baseline_site() as earlier:
        sides = [(name, site, build_agent(site, model)) for name, site in (("now", today), (COMMIT, earlier))]
        for _, site, agent in sides:
            uvloop.run(chat(site, agent, WARM_UP_SECONDS))
        rates = [[rate(*side, model, seconds) for side in sides] for _ in range(rounds)]
        time_openai_api(*sides[0][1:])
    ratio = median(ours / theirs for ours, theirs in rates)
    figure = f"{ratio:.1f}× ({median(ours for ours, _ in rates):.0f} a second)"
    report(f"`POST /api/chat`, turns a second against {COMMIT}", figure, "≥ 2×", ratio >= 2)
