"""Agents that ask each other, with the turns taken in this process."""

from apps.agents import actions as bindings
from apps.agents.models import Agent
from apps.approvals import actions as approvals
from apps.approvals.models import Approval
from apps.audit.models import CallRecord
from apps.core import loop
from apps.gateway import outside
from apps.gateway.context import CallContext
from apps.gateway.operation import Operation
from apps.policies.models import Policy
from apps.providers.models import ModelCard
from apps.servers.models import McpServer, Tool
from apps.turns import actions, turn_claims
from apps.turns.engine import worker
from apps.turns.models import SubagentWait, Turn
from apps.turns.prompt import Prompt
from tests.flow.office import TOOLS
from tests.harness.waiting import wait_for
from tests.scripted_model import call
from tests.teams import ask, play

ANN = "ann@corp.example"
READ = call("read_inbox")


def send(to):
    return call("send", {"to": to})


class Team:
    """The session's agent, `buyer`, may ask `clerk`, who may ask `intern` and `buyer`. All have the office's tools."""

    def __init__(self, session, model, office):
        self.session, self.model, self.office = session, model, office
        self.buyer = session.agent
        self.clerk, self.intern = (Agent.objects.create(name=code, code=code) for code in ("clerk", "intern"))
        Agent.objects.update(model=ModelCard.objects.create(**model.fields()))
        server = McpServer.objects.create(name="Office", code="office", transport_type=2, endpoint=office.url)
        for name, fields in TOOLS.items():
            Tool.objects.create(server=server, name=name, wire_name=name, input_schema={"type": "object"}, **fields)
        for agent in Agent.objects.all():
            bindings.bind_server(agent, server)
        bindings.set_subagents(self.buyer, [self.clerk])
        bindings.set_subagents(self.clerk, [self.intern, self.buyer])
        Policy.objects.create(effect="ALLOW", tool_name="*", condition="tool.guarded")

    def accept(self, tasks, **more):
        play(self.model, tasks)
        return actions.accept_turn(self.session, Prompt(next(iter(tasks)), **more))

    def work(self):
        while due := turn_claims.due(100):
            loop.run(worker.work_on(due[0].session_id, due[0].turn_id))

    def say(self, tasks, **more):
        turn = self.accept(tasks, **more)
        self.work()
        return turn

    def held_by_flow(self, tasks, **more):
        """Takes the turn to its end, rejecting all that is held, and gives the agents whose calls were."""
        self.say(tasks, **more)
        held = []
        while approval := Approval.objects.pending().first():
            assert approval.cause == "flow"
            held.append(approval.record.agent_code)
            approvals.reject(approval, user=self.session.user)
            self.work()
        assert not Turn.objects.unfinished().exists()
        return held

    def call_from_outside(self, message, meanwhile=lambda: None):
        context = CallContext(self.session.user_id, self.buyer.pk)
        request = outside.Request(context, Operation("ask_clerk", {"message": message}))
        waiting = loop.submit(request.outcome())
        wait_for(lambda: waiting.done() or SubagentWait.objects.unused().exists(), what="the sub-agent to begin")
        meanwhile()
        self.work()
        return waiting.result(60)


def events_of(session, kind=None):
    return [event.public() for event in session.events.order_by("seq") if kind in (None, event.body["type"])]


def result_of(turn):
    return turn.session.events.filter(turn_id=turn.pk).latest("seq").body


def statuses(**narrowed_to):
    return list(CallRecord.objects.filter(**narrowed_to).order_by("pk").values_list("status", flat=True))


def hold_sending():
    return Policy.objects.create(effect="APPROVAL", tool_name="send")


DOWN_TO_A_SEND = {"Go": [ask("clerk", "Pass on")], "Pass on": [ask("intern", "Send")], "Send": [send(ANN)]}
