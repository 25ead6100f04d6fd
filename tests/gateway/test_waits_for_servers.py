"""What changes while a call waits for its server to start still stops it."""

import asyncio
import threading

import pytest

from apps.gateway import attempt
from apps.pauses.models import Pause
from apps.servers.models import McpServer
from tests.mcp_servers.handle import ToolServer

CHANGES = {
    "pause": (lambda world: Pause.objects.create(reason="Stop."), "denied"),
    "denial": (lambda world: world.rule("DENY", agent=world.agent), "denied"),
    "unshared": (lambda world: world.agent.groups.clear(), "denied"),
    "unrelated": (lambda world: world.rule("DENY", "look"), "succeeded"),
}


@pytest.mark.parametrize(("change", "status"), CHANGES.values(), ids=CHANGES)
def test_a_call_is_judged_again_after_a_slow_handshake(world, monkeypatch, change, status):
    reached, changed = threading.Event(), threading.Event()

    async def gate(request):
        reached.set()
        await asyncio.to_thread(changed.wait, 30)

    monkeypatch.setattr(attempt, "JUDGEMENT_HOLDS_SECONDS", 0)
    world.rule("ALLOW")
    with ToolServer(gate=gate) as bank:
        McpServer.objects.filter(pk=world.server.pk).update(endpoint=bank.url)
        call = world.begin()
        assert reached.wait(30)
        change(world)
        changed.set()
        assert (call.outcome().status, world.statuses) == (status, [status])
        assert len(bank.ledger) == (status == "succeeded")
