"""Resident memory over 100,000 calls and 2,000 turns, after the first fifth of each as a warm-up."""

import asyncio

from benchmarks.parts import load
from benchmarks.parts.chatting import new_session, open_socket, take_turn
from benchmarks.parts.governed import check_records, govern
from benchmarks.parts.meters import megabytes, report
from benchmarks.parts.peers import Peers
from tests.conversations import build_agent
from tests.harness.site import Site
from tests.scripted_model import ScriptedModel, call

STAGES = 5
CALLS, TURNS = 100_000, 2000
CHATS_AT_ONCE, TURNS_A_CHAT = 8, 5


async def chat(site, agent, turns):
    async def one_session():
        async with open_socket(site, new_session(site, agent)) as socket:
            for _ in range(TURNS_A_CHAT):
                await take_turn(socket, "Add")

    for _ in range(turns // CHATS_AT_ONCE // TURNS_A_CHAT):
        await asyncio.gather(*(one_session() for _ in range(CHATS_AT_ONCE)))


def main():
    with Peers() as peers, Site() as site, ScriptedModel() as model:
        model.respond(lambda request: "It is two." if request.results else call("math_add", {"a": 1, "b": 1}))
        target, agent = govern(site, "Interlock", peers.upstream), build_agent(site, model)
        sizes = {"web": [], "worker": []}
        for _ in range(STAGES):
            load.run(target, calls=CALLS // STAGES)
            asyncio.run(chat(site, agent, TURNS // STAGES))
            model.requests.clear()
            for role, readings in sizes.items():
                readings.append(megabytes(site.pids(role)[0]))
        check_records(target)
    for role, readings in sizes.items():
        figure = " → ".join(f"{reading:.0f}" for reading in readings) + " MB"
        report(
            f"{role} memory over {CALLS:,} calls and {TURNS:,} turns",
            figure,
            "flat",
            readings[-1] <= readings[0] * 1.05,
        )
