"""Chatting with a running site, as a program would."""

import json
import secrets
from contextlib import ExitStack

import pytest
from websockets.sync.client import connect

WAIT_SECONDS = 90
SAMPLE_TOOLS = "SELECT t.id FROM servers_tool t JOIN servers_mcpserver s ON s.id = server_id AND code = 'samples'"


class Socket:
    """`seen` holds everything received so far."""

    def __init__(self, site, session_id, key, query=""):
        address = f"{site.url.replace('http', 'ws')}/ws/session/{session_id}?{query}"
        self._opening = connect(
            address, additional_headers={"Authorization": f"Bearer {key}"}, max_size=None, proxy=None, open_timeout=60
        )
        self.seen = []

    def __enter__(self):
        self.connection = self._opening.__enter__()
        return self

    def __exit__(self, *exception):
        self._opening.__exit__(*exception)

    def send(self, **frame):
        self.connection.send(json.dumps(frame))

    def until(self, kind, check=lambda event: True, **fields):
        while True:
            self.seen.append(event := json.loads(self.connection.recv(WAIT_SECONDS)))
            if event["type"] == kind and fields.items() <= event.items() and check(event):
                return event

    @property
    def durable(self):
        return [event for event in self.seen if "seq" in event]


class Conversation:
    def __init__(self, site, agent, key=None, session=None):
        self.site, self.agent, self.key = site, agent, key or site.admin_key
        self.api = site.api if self.key == site.admin_key else site.client_for(self.key)
        self.id = (
            session or self.api.post("/api/session", json={"agentId": agent["id"]}).raise_for_status().json()["id"]
        )
        self.path = f"/api/session/{self.id}"

    def socket(self, query=""):
        return Socket(self.site, self.id, self.key, query)

    def send(self, message=None, **body):
        """Start a turn and return its id."""
        response = self.api.post(f"{self.path}/turn", json=body | ({"message": message} if message else {}))
        assert response.status_code == 202, response.text
        return response.json()["turnId"]

    def wait(self, kind, **fields):
        with self.socket() as socket:
            return socket.until(kind, **fields)

    def result(self, turn_id):
        return self.wait("result", turnId=turn_id)

    def say(self, message=None, **body):
        return self.result(self.send(message, **body))

    def get(self, suffix="", **query):
        return self.api.get(f"{self.path}{suffix}", params=query).raise_for_status().json()

    def post(self, suffix, **body):
        return self.api.post(f"{self.path}{suffix}", json=body).raise_for_status().json()

    def fork(self, **body):
        return Conversation(self.site, self.agent, self.key, self.post("/fork", **body)["id"])

    @property
    def events(self):
        return self.get("/transcript", limit=200)["events"]

    def blocks(self, kind=None):
        """Those that ended and were kept."""
        ended = [event["block"] for event in self.events if event["type"] == "block.end"]
        return [block for block in ended if not block.get("discarded") and kind in (None, block["kind"])]

    @property
    def calls(self):
        found = self.api.get("/api/call-log", params={"sessionId": self.id, "size": 200}).raise_for_status().json()
        return found["items"][::-1]

    def decide(self, approval_id, verb="approve", **body):
        self.api.post(f"/api/approval/{approval_id}/{verb}", json=body).raise_for_status()


def build_agent(site, model=None, *, server=None, allow=(), card=None, **fields):
    """An agent with the sample tools, and with `server`'s as `<code>__pay` and so on."""
    model_id = model and site.create("model", **model.card(**(card or {})))["id"]
    agent = site.create("agent", name=f"Agent {secrets.token_hex(4)}", modelId=model_id, **fields)
    samples = site.sql(SAMPLE_TOOLS)
    site.api.put(f"/api/agent/{agent['id']}/skills", json={"toolIds": [pk for (pk,) in samples]}).raise_for_status()
    if server:
        site.api.put(f"/api/agent/{agent['id']}/mcp-servers", json={"mcpServerIds": [server["id"]]}).raise_for_status()
    for name in allow:
        site.create("policy", agentId=agent["id"], toolName=name, effect="ALLOW")
    return agent


def register_server(site, tool_server, **fields):
    server = site.create("mcp-server", **tool_server.body(code=f"box{secrets.token_hex(3)}", **fields))
    tested = site.api.post(f"/api/mcp-server/{server['id']}/test-connection").json()
    assert tested["status"] == "connected", tested
    return tested


def assert_well_formed(events):
    """The rules that every session's events keep, whatever happened."""
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    for turn_id in {event["turnId"] for event in events}:
        own = [event for event in events if event["turnId"] == turn_id]
        assert [event for event in own if event["type"] == "result"] == own[-1:]
        started, ended = ([e["block"]["id"] for e in own if e["type"] == kind] for kind in ("block.start", "block.end"))
        assert sorted(started) == sorted(ended) == sorted(set(started))


@pytest.fixture
def converse(site, model):
    """`converse(mode="plan", allow=["pay"])` gives a session with a new agent. Its events are checked afterwards."""
    with ExitStack() as checks:

        def start(**options):
            conversation = Conversation(site, build_agent(site, model, **options))
            checks.callback(lambda: assert_well_formed(conversation.events))
            checks.callback(conversation.post, "/cancel")
            return conversation

        yield start


@pytest.fixture
def box(site, tool_server):
    """`tool_server`, registered with the site and disabled afterwards."""
    server = register_server(site, tool_server)
    yield server
    site.api.patch(f"/api/mcp-server/{server['id']}", json={"enabled": False}).raise_for_status()
