"""200 and 1,000 turns at once under plain `up`, each with its session, its socket, 10 s of text and a tool call.

`python -m benchmarks many_turns ROUNDS [TURNS…]`
"""

import asyncio
import random
import time
from statistics import median, quantiles

import aiohttp
import uvloop

from apps.launcher import open_files
from benchmarks.parts.light_model import LightModel
from benchmarks.parts.meters import CpuMeter, megabytes, report
from tests.conversations import build_agent
from tests.harness.site import Site
from tests.scripted_model import call, text

TARGETS = {200: 1.2, 1000: 2}
WARM_UP = 10
DELTAS, PACE = 100, 0.1
WORDS = ["invoice ", "due ", "on ", "the ", "17th, ", "发票", "naïve ", '"paid" ', "**total**\n", "€4,200. "]
CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE %s"


def words_of(number):
    return random.Random(number).choices(WORDS, k=DELTAS)


def reply(request):
    if request.results:
        return [text(f"Sum {request.results[0].text}")]
    number = int(request.text)
    return [text(*words_of(number), pace=PACE), call("math_add", {"a": number, "b": 1})]


async def take_turn(client, agent, number):
    """The seconds from asking for a session to the turn's result."""
    began, streamed, seqs = time.perf_counter(), [], []
    async with client.post("/api/session", json={"agentId": agent["id"]}) as created:
        session_id = (await created.json())["id"]
    async with client.ws_connect(f"/ws/session/{session_id}") as socket:
        await socket.send_json({"type": "message", "text": str(number)})
        while (event := await socket.receive_json())["type"] != "result":
            assert event["type"] != "error", event
            if event["type"] == "block.delta":
                streamed.append(event["text"])
            elif "seq" in event:
                seqs.append(event["seq"])
        took = time.perf_counter() - began
    assert event["success"], event
    assert seqs == list(range(1, event["seq"])), seqs
    assert "".join(streamed) == f"{''.join(words_of(number))}Sum {number + 1}", streamed
    return took


async def take_turns(site, agent, count):
    async with aiohttp.ClientSession(
        site.url,
        headers={"Authorization": f"Bearer {site.admin_key}"},
        connector=aiohttp.TCPConnector(limit=0),
        raise_for_status=True,
    ) as client:
        return await asyncio.gather(*(take_turn(client, agent, n) for n in random.sample(range(10**9), count)))


async def one_round(site, model, agent, count):
    """The crowd's p95, and the peaks of one worker's memory and connections."""
    worker = site.pids("worker")[0]
    meter = CpuMeter(site, model=model.process.pid)
    crowd = asyncio.create_task(take_turns(site, agent, count))
    memory = connections = 0
    with site.connect() as database:
        while not crowd.done():
            memory = max(memory, megabytes(worker))
            connections = max(connections, database.execute(CONNECTIONS, [f"interlock-{worker}-%"]).fetchone()[0])
            await asyncio.wait([crowd], timeout=0.5)
    p95 = quantiles(crowd.result(), n=20)[-1]
    print(f"{count:,} turns: p95 {p95:.1f} s. CPU ms a turn: {meter.per(count)}", flush=True)
    return p95, memory, connections


async def measure(site, model, rounds, counts):
    agent = build_agent(site, model)
    await take_turns(site, agent, WARM_UP)
    (alone,) = await take_turns(site, agent, 1)
    for count in counts:
        times, memories, connections = zip(
            *[await one_round(site, model, agent, count) for _ in range(rounds)], strict=True
        )
        ratio, target = median(times) / alone, TARGETS[200 if count <= 200 else 1000]
        measured = f"{count:,} turns at once, all correct: p95 against one alone"
        report(measured, f"{ratio:.2f}×", f"≤ {target}×", ratio <= target)
    report("… a worker's memory", f"{max(memories):.0f} MB", "≤ 500 MB", max(memories) <= 500)
    report("… a worker's database connections", max(connections), "≤ 20", 0 < max(connections) <= 20)


def main(rounds=3, *counts):
    open_files.allow_many()
    counts = counts or TARGETS
    with LightModel(reply) as model, Site(processes=()) as site:
        uvloop.run(measure(site, model, rounds, counts))
        recorded = site.sql("SELECT status, count(*) FROM audit_callrecord GROUP BY 1")
        assert recorded == [("succeeded", WARM_UP + 1 + rounds * sum(counts))], recorded
