"""What a session with 1 and with 40 screenshots of 1 MB stores, and the time to open it and to take its next turn."""

import asyncio
import itertools
import time
from statistics import median

from mcp.server.mcpserver import Image, MCPServer

from benchmarks.long_history import talk
from benchmarks.parts.chatting import new_session
from benchmarks.parts.meters import cpu_seconds, report
from tests.conversations import build_agent
from tests.harness.site import Site
from tests.mcp_servers.loopback import Loopback
from tests.screenshots import screenshot
from tests.scripted_model import ScriptedModel, call

SIZES = (1, 40)
SIDE = 577
ROUNDS = 7
STORED = {
    "messages": "SELECT sum(octet_length(content)) FROM turns_message WHERE session_id = %s",
    "events": "SELECT sum(octet_length(body)) FROM turns_event WHERE session_id = %s",
    "records": "SELECT sum(octet_length(result)) FROM audit_callrecord WHERE session_id = %s",
}


def camera():
    server, seeds = MCPServer("camera", log_level="WARNING"), itertools.count()

    @server.tool()
    def look() -> Image:
        return Image(data=screenshot(next(seeds), SIDE), format="png")

    return Loopback(server.streamable_http_app)


def agent_with_camera(site, model, upstream):
    server = site.create("mcp-server", name="Camera", code="camera", transportType=2, endpoint=f"{upstream.origin}/mcp")
    site.api.post(f"/api/mcp-server/{server['id']}/test-connection").raise_for_status()
    return build_agent(site, model, server=server, allow=["look"])


def open_whole(site, session):
    path = f"/api/session/{session}/transcript?limit=200"
    while path:
        page = site.api.get(path).raise_for_status().json()
        earlier = page["before"] and f"/api/session/{session}/transcript?limit=200&before={page['before']}"
        path = page["next"] or earlier


def measure(site, session):
    """Milliseconds to open it, for a turn, and of the processor in that turn."""
    pids = [pid for role in ("web", "worker", "postgres") for pid in site.pids(role)]
    began = time.perf_counter()
    open_whole(site, session)
    opened, before = time.perf_counter(), cpu_seconds(pids)
    asyncio.run(talk(site, session, 1))
    return (opened - began) * 1000, (time.perf_counter() - opened - 0.1) * 1000, (cpu_seconds(pids) - before) * 1000


def main():
    upstream, openings = camera(), []
    upstream.start()
    with Site() as site, ScriptedModel() as model:
        agent = agent_with_camera(site, model, upstream)
        model.respond(lambda request: model.requests.clear() or "I see.")
        for size in SIZES:
            session = new_session(site, agent)
            for _ in range(size):
                model.reply(call("camera__look"))
                asyncio.run(talk(site, session, 1))
            stored = [f"{site.sql(query, [session])[0][0] / 1000:,.1f} kB in {name}" for name, query in STORED.items()]
            opening, turn, cpu = map(median, zip(*(measure(site, session) for _ in range(ROUNDS)), strict=True))
            print(
                f"{size}: {', '.join(stored)}. Opens in {opening:.0f} ms; a turn takes {turn:.0f} ms ({cpu:.0f} of CPU)"
            )
            openings.append(opening)
    upstream.stop()
    few, many = openings
    figure = f"{many / few:.1f}× ({many:.0f} ms against {few:.0f} ms)"
    report("Opening a session with 40 screenshots, against 1", figure, "≤ 3×", many / few <= 3)
