"""A newcomer's turn and the sealing of its call, while one member and then three have 1,030 slow turns each."""

import time
from statistics import median

from benchmarks.parts.light_model import LightModel
from benchmarks.parts.meters import report
from tests.conversations import Conversation, build_agent
from tests.harness.site import Site
from tests.harness.waiting import wait_for
from tests.scripted_model import call, text

SLOW_TURNS, ROUNDS, PATIENCE_SECONDS = 1030, 5, 30
RUNNING = """
    SELECT count(*) FROM turns_turn JOIN turns_session session ON session.id = session_id
    WHERE status = 'running' GROUP BY user_id ORDER BY user_id
"""


def reply(request):
    if request.text == "slow":
        return [text(*"0123456789", pace=120)]
    return [text("Done.") if request.results else call("math_add", {"a": 1, "b": 1})]


def newcomer(site, agent):
    """The median seconds of a turn, and the seconds until the last one's call is sealed."""
    seconds = []
    for _ in range(ROUNDS):
        chat, began = Conversation(site, agent), time.perf_counter()
        assert chat.say("quick")["success"]
        seconds.append(time.perf_counter() - began)
    began = time.perf_counter()
    wait_for(lambda: not site.sql("SELECT 1 FROM audit_callrecord WHERE sequence IS NULL"), PATIENCE_SECONDS, "seals")
    return median(seconds), time.perf_counter() - began


def crowd(site, agent, name):
    api = site.client_for(site.make_user(name, roles=["Operator"]).key)
    for _ in range(SLOW_TURNS):
        session = api.post("/api/session", json={"agentId": agent["id"]}).json()["id"]
        api.post(f"/api/session/{session}/turn", json={"message": "slow"}).raise_for_status()


def main():
    with LightModel(reply) as model, Site() as site:
        agent = build_agent(site, model)
        alone, _ = newcomer(site, agent)
        for names in (["first"], ["second", "third"]):
            for name in names:
                crowd(site, agent, name)
            turn, sealing = newcomer(site, agent)
            held = " + ".join(str(count) for (count,) in site.sql(RUNNING))
            ratio = turn / alone
            report(f"A newcomer's turn beside {held} running, against alone", f"{ratio:.2f}×", "≤ 2×", ratio <= 2)
            report("… until its call is sealed", f"{sealing:.1f} s", "≤ 10 s", sealing <= 10)
