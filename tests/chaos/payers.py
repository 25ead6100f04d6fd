"""Agents that pay, the model behind them, and the proof that each payment was made once."""

import re
import secrets
from collections import Counter

from tests.chaos.faults import DEADLINE_SECONDS
from tests.conversations import assert_well_formed, build_agent, register_server
from tests.harness.waiting import wait_for
from tests.scripted_model import call, text

# Rules tell these stages by their amounts.
AMOUNTS = {"approval": 500, "rationed": 7}
ORDER = re.compile(r"([a-z-]+) ([0-9a-f]{12})\b")


def order(*traits):
    """A message that tells the model how to pay, and ends with the payment's reference."""
    return f"{'-'.join(traits)} {secrets.token_hex(6)}"


def reference_of(message):
    return message.split()[-1]


class Payers:
    def __init__(self, site, model, tool_server):
        self.site, self.tool_server, self._connection = site, tool_server, None
        server = register_server(site, tool_server)
        self.pay = f"{server['code']}__pay"
        self.react, self.plan = (
            build_agent(site, model, server=server, allow=["pay"], mode=mode) for mode in ("react", "plan")
        )
        self.rule("approval", "APPROVAL")
        self.manager, self.ask = build_agent(site, model), f"ask_{self.react['code']}"
        subagents = {"agentIds": [self.react["id"]]}
        site.api.put(f"/api/agent/{self.manager['id']}/subagents", json=subagents).raise_for_status()
        # By stage: where the model stops in the middle of its text.
        self.holds = {}
        model.respond(self.reply)

    def sql(self, query, params):
        """As the site's, but on one connection while it lasts. A new one for each look costs more than the turns."""
        if self._connection is None or self._connection.closed:
            self._connection = self.site.connect()
        return self._connection.execute(query, params).fetchall()

    def close(self):
        if self._connection:
            self._connection.close()

    def rule(self, stage, effect, **fields):
        condition = f"args.amount == {AMOUNTS[stage]}"
        return self.site.create(
            "policy", agentId=self.react["id"], toolName="pay", effect=effect, condition=condition, **fields
        )

    def reply(self, request):
        """A careless model: after any error it simply makes the same call again."""
        traits, reference = ORDER.findall("\n".join(said.text for said in request.messages if said.role == "user"))[-1]
        stage, *others = traits.split("-")
        said = request.messages[-1]
        answered = bool(said.results) and not said.texts
        if answered and (not said.results[0].is_error or re.search("rejected|quota", said.results[0].text)):
            return text("Done", *self._hold(stage, "answering"), ".")
        if stage == "delegated":
            return call(self.ask, {"message": f"{'-'.join(others)} {reference}"})
        payment = {"amount": AMOUNTS.get(stage, 1), "reference": reference, "hold": "calling" in (stage, *others)}
        if stage == "planning":
            sum_first = {"id": "s1", "tool": "math_add", "arguments": {"a": 1, "b": 1}}
            return call("submit_plan", {"steps": [sum_first, {"id": "s2", "tool": self.pay, "arguments": payment}]})
        return [text("Paying", *self._hold(stage, "asking"), "."), call(self.pay, payment)]

    def _hold(self, stage, moment):
        return [self.holds[stage]] if stage == moment else []

    def paid(self):
        return Counter(payment["reference"] for payment in self.tool_server.ledger)

    def wait_until_paying(self, *messages):
        wait_for(lambda: set(map(reference_of, messages)) <= self.paid().keys(), DEADLINE_SECONDS)

    def check_session(self, chat):
        events = chat.events
        assert_well_formed(events)
        errors = [event["error"] for event in events if event["type"] == "result" and not event["success"]]
        assert not errors, f"{errors}\n{self.site.log[-4000:]}"

    def statuses(self, chat, message):
        """Of a payment's records, once they are seen to agree with the ledger."""
        self.check_session(chat)
        reference = reference_of(message)
        statuses = [record["status"] for record in chat.calls if record["arguments"].get("reference") == reference]
        effects, sure = self.paid()[reference], statuses.count("succeeded")
        assert effects <= 1, f"paid twice: {statuses}"
        assert sure <= effects <= sure + statuses.count("unknown"), statuses
        return statuses

    def check_paid(self, chat, message):
        """Returns the status of the payment's first record."""
        statuses = self.statuses(chat, message)
        assert {"succeeded", "unknown"} & set(statuses), f"never paid: {statuses}"
        return statuses[0]
