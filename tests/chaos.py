"""Breaks real processes while turns stand at each of their stages, and checks the tool server's own ledger."""

import os
import random
import secrets
import signal
import threading
import time
from collections import Counter
from contextlib import suppress

import httpx2
import psycopg
import redis

from tests.conversations import Conversation, assert_well_formed, build_agent, register_server
from tests.harness.waiting import is_running, wait_for
from tests.scripted_model import call, hold, text

STAGES = ("asking", "calling", "approval", "answering", "planning", "racing", "queued")
NEEDS_APPROVAL = 500
DEADLINE_SECONDS = 180
PENDING_APPROVALS = "SELECT id, cause FROM gateway_approval WHERE status = 'pending' AND turn_id = ANY(%s::uuid[])"


def signal_all(site, role, number):
    pids = wait_for(lambda: site.pids(role), DEADLINE_SECONDS)
    for pid in pids:
        os.kill(pid, number)
    return pids


def kill(role, number=signal.SIGKILL):
    def fault(site, release):
        pids = signal_all(site, role, number)
        if number != signal.SIGKILL:
            release()
        wait_for(lambda: not any(map(is_running, pids)), DEADLINE_SECONDS)

    return fault


def freeze_worker(site, release):
    """It wakes only after its leases have lapsed, to find its turns due to any worker."""
    pids = signal_all(site, "worker", signal.SIGSTOP)
    try:
        release()
        wait_for(lambda: not site.sql("SELECT 1 FROM turns_turn WHERE lease_token IS NOT NULL AND due_at > now()"))
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def wipe_redis(site, release):
    with redis.Redis.from_url(site.redis_url) as client:
        client.flushall()


FAULTS = {
    "kill -9 worker": kill("worker"),
    "SIGTERM worker": kill("worker", signal.SIGTERM),
    "freeze worker": freeze_worker,
    "kill -9 web": kill("web"),
    "wipe Redis": wipe_redis,
    "kill -9 Redis": kill("valkey"),
    "crash PostgreSQL": kill("postgres", signal.SIGQUIT),
}


class Chaos:
    def __init__(self, site, model, tool_server, seed):
        self.site, self.tool_server, self.random = site, tool_server, random.Random(seed)
        server = register_server(site, tool_server)
        self.pay = f"{server['code']}__pay"
        self.agents = {
            mode: build_agent(site, model, server=server, allow=["pay"], mode=mode) for mode in ("react", "plan")
        }
        rule = {"toolName": "pay", "effect": "APPROVAL", "condition": f"args.amount == {NEEDS_APPROVAL}"}
        site.create("policy", agentId=self.agents["react"]["id"], **rule)
        self.holds = {}
        self.turn_count = 0
        model.respond(self.reply)

    def reply(self, request):
        """A careless model: after any error it simply makes the same payment again."""
        stage, reference = request.text.split()
        said = request.messages[-1]
        answered = bool(said.results) and not said.texts
        if answered and (not said.results[0].is_error or "rejected" in said.results[0].text):
            return text("Done", *self.holds.get((stage, "answering"), []), ".")
        amount = NEEDS_APPROVAL if stage == "approval" else 1
        payment = {"amount": amount, "reference": reference, "hold": stage in ("calling", "planning")}
        if stage == "planning":
            sum_first = {"id": "s1", "tool": "math_add", "arguments": {"a": 1, "b": 1}}
            return call("submit_plan", {"steps": [sum_first, {"id": "s2", "tool": self.pay, "arguments": payment}]})
        return [text("Paying", *self.holds.get((stage, "asking"), []), "."), call(self.pay, payment)]

    def round(self, fault_name):
        """Returns the status of each payment's first record, by stage."""
        released = threading.Event()
        self.holds = {(stage, stage): [hold(released)] for stage in ("asking", "answering")}
        self.tool_server.hold()
        references = {stage: secrets.token_hex(6) for stage in STAGES}
        chats = {
            stage: Conversation(self.site, self.agents["plan" if stage == "planning" else "react"])
            for stage in STAGES[:-1]
        }
        chats["queued"] = chats["asking"]

        def start(*stages):
            return [chats[stage].send(f"{stage} {references[stage]}") for stage in stages]

        def release():
            released.set()
            self.tool_server.release()

        turns = start("asking", "calling", "approval", "answering", "planning", "queued")
        for (pause,) in self.holds.values():
            pause.wait(DEADLINE_SECONDS)
        wait_for(lambda: {references["calling"], references["planning"]} <= self.paid().keys())
        chats["approval"].wait("approval")
        turns += start("racing")
        # This one turn is hit wherever it happens to be.
        time.sleep(self.random.uniform(0, 0.2))
        FAULTS[fault_name](self.site, release)
        release()
        wait_for(lambda: self.decide_and_see_if_finished(turns), DEADLINE_SECONDS, f"the turns after {fault_name}")
        self.turn_count += len(turns)
        return {stage: self.check(chats[stage], references[stage]) for stage in STAGES}

    def paid(self):
        return Counter(payment["reference"] for payment in self.tool_server.ledger)

    def decide_and_see_if_finished(self, turns):
        """Approve what the rule holds, and reject what is held because it may already have run."""
        with suppress(psycopg.OperationalError, httpx2.TransportError):
            for approval, cause in self.site.sql(PENDING_APPROVALS, [turns]):
                self.site.api.post(f"/api/approval/{approval}/{'approve' if cause == 'rule' else 'reject'}", json={})
            unfinished = self.site.sql(
                "SELECT 1 FROM turns_turn WHERE id = ANY(%s::uuid[]) AND finished_at IS NULL", [turns]
            )
            return not unfinished and self.site.api.get("/healthz").is_success
        return False

    def check(self, chat, reference):
        events = chat.events
        assert_well_formed(events)
        errors = [event["error"] for event in events if event["type"] == "result" and not event["success"]]
        assert not errors, f"{errors}\n{self.site.log[-4000:]}"
        statuses = [record["status"] for record in chat.calls if record["arguments"].get("reference") == reference]
        effects = self.paid()[reference]
        assert effects <= 1, f"paid twice: {statuses}"
        assert statuses.count("succeeded") <= effects <= statuses.count("succeeded") + statuses.count("unknown"), (
            statuses
        )
        assert effects or "unknown" in statuses, f"never paid: {statuses}"
        return statuses[0]
