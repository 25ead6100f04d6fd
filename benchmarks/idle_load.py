"""A new turn beside 1,000 turns that wait for approval and 1,000 idle WebSockets, against one on an empty twin."""

import asyncio
from contextlib import AsyncExitStack
from statistics import median

from benchmarks.parts.chatting import new_session, open_socket, take_turn
from benchmarks.parts.meters import report
from tests.conversations import build_agent
from tests.harness.site import Site
from tests.harness.waiting import wait_for
from tests.scripted_model import ScriptedModel, call

WAITING = 1000
ROUNDS = 60
PAYMENT = {"call": {"tool": "pay_supplier", "arguments": {"order_id": "PO-1001", "amount": 5}}}


async def new_turn(site, agent):
    async with open_socket(site, new_session(site, agent)) as socket:
        await asyncio.sleep(0.05)
        return (await take_turn(socket, "Add")).total


async def compare(empty, busy, model):
    agents = {site: build_agent(site, model) for site in (empty, busy)}
    sessions = [new_session(busy, agents[busy]) for _ in range(WAITING)]
    for session in sessions:
        busy.api.post(f"/api/session/{session}/turn", json=PAYMENT).raise_for_status()
    paused = "SELECT count(*) FROM turns_turn WHERE status = 'waiting_approval' AND lease_token IS NULL"
    wait_for(lambda: busy.sql(paused) == [(WAITING,)], 600)
    async with AsyncExitStack() as stack:
        sockets = [await stack.enter_async_context(open_socket(busy, session)) for session in sessions]
        rounds = [[await new_turn(site, agent) for site, agent in agents.items()] for _ in range(ROUNDS)]
        assert all(socket.close_code is None for socket in sockets)
    return [median(times) for times in zip(*rounds[10:], strict=True)]


def main():
    with Site() as empty, Site() as busy, ScriptedModel() as model:
        model.respond(lambda request: "Two." if request.results else call("math_add", {"a": 1, "b": 1}))
        alone, crowded = asyncio.run(compare(empty, busy, model))
    figure = f"{crowded / alone:.2f}× ({crowded * 1000:.0f} ms against {alone * 1000:.0f} ms)"
    report("a new turn beside 1,000 waiting turns and 1,000 idle sockets", figure, "≤ 1.2×", crowded / alone <= 1.2)
