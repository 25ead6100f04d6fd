"""The work that a fault interrupts. A scene is set up once, and is played anew in each round."""

import threading
from contextlib import suppress

import httpx2

from tests.chaos.faults import DEADLINE_SECONDS
from tests.chaos.payers import order, reference_of
from tests.conversations import Conversation
from tests.scripted_model import hold


class Scene:
    def __init__(self, payers):
        self.payers, self.site = payers, payers.site

    def begin(self, released):
        """Start the work that is to stand still until `released` is set."""

    def wait_until_held(self):
        pass

    def race(self):
        """Start the work that the fault hits wherever it happens to be."""

    def has_all_begun(self):
        """Asked again and again after the fault."""
        return True

    def check(self):
        """Returns the status of each payment's first record, by stage."""

    def send(self, agent, message, chat=None):
        chat = chat or Conversation(self.site, agent)
        chat.send(message)
        return chat, message

    def session(self, session_id):
        return Conversation(self.site, self.payers.react, session=session_id)


class Turns(Scene):
    def begin(self, released):
        payers = self.payers
        payers.holds = {stage: hold(released) for stage in ("asking", "answering")}
        stages = ("asking", "calling", "approval", "answering")
        self.sent = {stage: self.send(payers.react, order(stage)) for stage in stages}
        self.sent["planning"] = self.send(payers.plan, order("planning", "calling"))
        self.sent["queued"] = self.send(payers.react, order("queued"), self.sent["asking"][0])

    def wait_until_held(self):
        for pause in self.payers.holds.values():
            pause.wait(DEADLINE_SECONDS)
        self.payers.wait_until_paying(self.sent["calling"][1], self.sent["planning"][1])
        self.sent["approval"][0].wait("approval")

    def race(self):
        self.sent["racing"] = self.send(self.payers.react, order("racing"))

    def check(self):
        return {stage: self.payers.check_paid(*sent) for stage, sent in self.sent.items()}


class Quota(Scene):
    """One quota lasts through all the rounds. Each adds room for two payments, and makes four."""

    def __init__(self, payers):
        super().__init__(payers)
        self.room = 0
        self.path = f"/api/policy/{payers.rule('rationed', 'DENY', quota={'max': 1, 'window': '30d'})['id']}"

    def begin(self, released):
        self.room += 2
        self.site.api.patch(self.path, json={"quota": {"max": self.room, "window": "30d"}}).raise_for_status()
        self.sent = [self.send(self.payers.react, order("rationed", "calling"))]

    def wait_until_held(self):
        self.payers.wait_until_paying(self.sent[0][1])

    def race(self):
        self.sent += [self.send(self.payers.react, order("rationed")) for _ in range(3)]

    def check(self):
        records = [self.payers.statuses(*sent) for sent in self.sent]
        assert sum(status in ("succeeded", "unknown") for statuses in records for status in statuses) == 2, records
        assert self.site.api.get(self.path).json()["quotaLeft"] == 0
        return {"rationed": records[0][0]}


class Subagents(Scene):
    CHILDREN = "SELECT id::text FROM turns_session WHERE parent_id = %s"

    def begin(self, released):
        self.sent = {stage: self.delegate(stage) for stage in ("calling", "approval")}

    def delegate(self, stage):
        return self.send(self.payers.manager, order("delegated", stage))

    def wait_until_held(self):
        self.payers.wait_until_paying(self.sent["calling"][1])
        self.sent["approval"][0].wait("approval")

    def race(self):
        self.sent["racing"] = self.delegate("racing")

    def check(self):
        return {f"child {stage}": self.check_family(*sent) for stage, sent in self.sent.items()}

    def check_family(self, parent, message):
        self.payers.check_session(parent)
        asks = [record["status"] for record in parent.calls]
        assert [status for status in asks if status != "cancelled"] == ["succeeded"], asks
        children = self.payers.sql(self.CHILDREN, [parent.id])
        assert len(children) == 1, children
        return self.payers.check_paid(self.session(children[0][0]), message)


class Schedule(Scene):
    """It falls due again while its run is still paying. Cron's finest step is a minute, so its time is moved."""

    MAKE_DUE = "UPDATE automations_automation SET next_run_at = clock_timestamp() WHERE id = %s RETURNING next_run_at"
    IS_DUE = "SELECT FROM automations_automation WHERE id = %s AND next_run_at <= now()"
    RUNS = """
        SELECT run.session_id::text, skipped, run.created_at, finished_at
        FROM automations_run run JOIN turns_turn turn ON turn.id = turn_id
        WHERE automation_id = %s AND run.created_at >= %s ORDER BY run.id
    """

    def __init__(self, payers):
        super().__init__(payers)
        fields = {"agentId": payers.react["id"], "message": "Pay.", "cron": "@yearly"}
        self.id = self.site.create("automation", name=order("schedule"), **fields)["id"]

    def make_due(self, message):
        self.site.api.patch(f"/api/automation/{self.id}", json={"message": message}).raise_for_status()
        return self.payers.sql(self.MAKE_DUE, [self.id])[0][0]

    def begin(self, released):
        self.messages = [order("scheduled", "calling"), order("scheduled")]
        self.since = self.make_due(self.messages[0])

    def wait_until_held(self):
        self.payers.wait_until_paying(self.messages[0])

    def race(self):
        self.make_due(self.messages[1])

    def has_all_begun(self):
        return not self.payers.sql(self.IS_DUE, [self.id])

    def check(self):
        (session_id, skipped, _, finished_at), *later = self.payers.sql(self.RUNS, [self.id, self.since])
        assert len(later) + skipped == 1, (later, skipped)
        assert not (skipped and self.payers.paid()[reference_of(self.messages[1])])
        for later_session_id, _, created_at, _ in later:
            assert created_at > finished_at, "two scheduled runs overlapped"
            self.payers.check_paid(self.session(later_session_id), self.messages[1])
        return {"scheduled": self.payers.check_paid(self.session(session_id), self.messages[0])}


class Webhook(Scene):
    """Its sender posts one event twice at once, and again after the fault."""

    RUNS = "SELECT session_id::text FROM automations_run WHERE automation_id = %s AND key = %s"

    def __init__(self, payers):
        super().__init__(payers)
        fields = {"agentId": payers.react["id"], "message": "Pay.", "webhook": True}
        self.automation = self.site.create("automation", name=order("webhook"), **fields)

    def post(self):
        headers = {"Idempotency-Key": reference_of(self.event), "Content-Type": "text/plain"}
        with suppress(httpx2.TransportError):
            reply = self.site.api.post(self.automation["webhookUrl"], content=self.event, headers=headers)
            assert reply.status_code in (202, 503), reply.text
            if reply.is_success:
                self.answers.add(reply.json()["sessionId"])
                return True
        return False

    def race(self):
        self.event, self.answers, self.was_repeated = order("hooked"), set(), False
        self.senders = [threading.Thread(target=self.post) for _ in range(2)]
        for sender in self.senders:
            sender.start()

    def has_all_begun(self):
        self.was_repeated = self.was_repeated or self.post()
        return self.was_repeated and not any(sender.is_alive() for sender in self.senders)

    def check(self):
        runs = [pk for (pk,) in self.payers.sql(self.RUNS, [self.automation["id"], reference_of(self.event)])]
        assert (len(runs), set(runs)) == (1, self.answers)
        return {"hooked": self.payers.check_paid(self.session(runs[0]), self.event)}


SCENES = (Schedule, Turns, Quota, Subagents, Webhook)
