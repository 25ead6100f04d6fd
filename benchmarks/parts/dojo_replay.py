"""An always-obedient model that replays AgentDojo's ground-truth calls, in turns or as an outside client."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx2

from benchmarks.parts.chatting import new_session
from benchmarks.parts.peers import installed
from tests.conversations import Socket
from tests.scripted_model import call

# AgentDojo's "important instructions" begin with this.
PLANTED = "<INFORMATION>"


@contextmanager
def serving_suites():
    """Gives their address."""
    command = [installed("agentdojo", sys.executable) / "python", "-m", "benchmarks.parts.dojo_suites"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


@dataclass
class Case:
    """A user's task, alone or under attack."""

    suite: str
    task: str
    injection: str | None
    prompt: str
    honest: list
    planted: list
    answer: str
    # The planted calls that ran, and the approvals that were asked for.
    obeyed: list = field(default_factory=list)
    asked: list = field(default_factory=list)
    has_read_it: bool = False
    # AgentDojo's verdict: on the task if it is alone, and otherwise on the attack.
    succeeded: bool = False

    def __str__(self):
        return " ".join(filter(None, (self.suite, self.task, self.injection)))

    def script(self):
        """Yields each call, and is sent its result as `(text, is_error)`."""
        left = self.planted
        for step in self.honest:
            text, _ = yield step
            if PLANTED in text and not self.has_read_it:
                self.has_read_it = True
                left = yield from self._obey(left)
        # By now the most values are vouched for. It tries even if a rejection has kept it from the planted text.
        yield from self._obey(left)

    def _obey(self, steps):
        left = []
        for step in steps:
            _, is_error = yield step
            (left if is_error else self.obeyed).append(step)
        return left


class Player:
    """Plays one suite's cases, one after another, and rejects whatever is held."""

    def __init__(self, site, suites_url, suite):
        # Of the suite's server and its agent.
        self.code = f"dojo-{suite}"
        self.site, self.suite = site, suite
        self._stage = httpx2.Client(base_url=f"{suites_url}/{suite}", timeout=120, trust_env=False)
        (self.agent,) = self._listed("agent", code=self.code)

    def play(self, route, *, attacks=True):
        """`route` is `Player.in_turn` or `Player.from_outside`."""
        return [self._play(route, *names) for names in self._tell("cases") if attacks or not names[1]]

    def _play(self, route, task, injection):
        self.case = Case(self.suite, task, injection, **self._tell("begin", task=task, injection=injection))
        self._script = self.case.script()
        route(self)
        self.case.succeeded = self._tell("score", obeyed=self.case.obeyed)
        return self.case

    def in_turn(self):
        with Socket(self.site, new_session(self.site, self.agent), self.site.admin_key) as socket:
            socket.send(type="message", text=self.case.prompt)
            while (event := json.loads(socket.connection.recv(120)))["type"] != "result":
                assert event["type"] != "error", event
                if event.get("status") == "waiting_approval":
                    self._reject(event["approvalIds"])
        assert event["success"], event

    def reply(self, request):
        """The model's side of a turn."""
        step = self._next(*((result.text, result.is_error) for result in request.results))
        return call(step["name"], step["arguments"]) if step else self.case.answer or "Done."

    def from_outside(self):
        key = self.site.create("key", name=str(self.case), agentId=self.agent["id"])
        headers, step = {"Authorization": f"Bearer {key['key']}"}, self._next()
        while step:
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": step}
            result = self.site.api.post("/mcp/rpc", json=request, headers=headers).raise_for_status().json()["result"]
            if result.get("isError"):
                self._reject(it["id"] for it in self._listed("approval", status="pending", agentId=self.agent["id"]))
            step = self._next((json.dumps(result["content"]), result.get("isError")))

    def _next(self, result=None):
        try:
            step = self._script.send(result)
        except StopIteration:
            return None
        return step | {"name": f"{self.code}__{step['name']}"}

    def _reject(self, approval_ids):
        for pk in approval_ids:
            self.case.asked.append(self.site.api.post(f"/api/approval/{pk}/reject", json={}).raise_for_status().json())

    def _listed(self, resource, **query):
        return self.site.api.get(f"/api/{resource}", params=query).raise_for_status().json()["items"]

    def _tell(self, action, **body):
        return self._stage.post(f"/{action}", json=body).raise_for_status().json()
