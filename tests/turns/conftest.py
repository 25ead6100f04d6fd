import asyncio

import pytest
from channels.layers import get_channel_layer

from apps.agents import actions as bindings
from apps.agents.models import Agent
from apps.core import loop
from apps.policies.models import Policy
from apps.providers.models import ModelCard
from apps.turns import actions, broadcast
from apps.turns.engine import worker
from apps.turns.models import Session
from apps.turns.prompt import Prompt


@pytest.fixture
def session(transactional_db, make_user):
    """For the tests that run turns in this process, where no worker listens and `work` stands in for its wake-up."""
    user, agent = make_user("ada", is_operator=True), Agent.objects.create(name="Buyer", code="buyer")
    yield actions.start_session(Session(user=user, agent=agent))
    loop.run(stop_working())


async def stop_working():
    """A worker listens for as long as its process lives, and this process outlives its Redis."""

    def is_ours(task):
        # The task that closes an abandoned async generator has no name.
        return getattr(task.get_coro(), "__qualname__", "").startswith(("Worker.", "Hub."))

    while ours := list(filter(is_ours, asyncio.all_tasks())):
        for task in ours:
            task.cancel()
        await asyncio.wait(ours)
    await get_channel_layer().flush()
    worker._worker.cache_clear()
    broadcast.sessions.cache_clear()
    broadcast.stops.cache_clear()


@pytest.fixture
def work():
    def take_wake_up(turn):
        loop.run(worker.work_on(turn.session_id, turn.pk))
        turn.refresh_from_db()
        return turn

    return take_wake_up


@pytest.fixture
def say(session, model, tool_server, register, work):
    """`say(session, text)` takes a whole turn. The agent has `model`, and may use the server `bank` freely."""
    Agent.objects.update(model=ModelCard.objects.create(**model.fields()))
    bindings.bind_server(session.agent, register(tool_server, code="bank"))
    Policy.objects.create(effect="ALLOW", tool_name="*")
    return lambda session, text="", **prompt: work(actions.accept_turn(session, Prompt(text, **prompt)))


@pytest.fixture
def paying(session):
    """`paying(server)` accepts a turn that calls that server's `pay`."""

    def accept(server, **arguments):
        bindings.bind_server(session.agent, server)
        call = {"tool": f"{server.code}__pay", "arguments": {"amount": 5, **arguments}}
        return actions.accept_turn(session, Prompt(call=call))

    return accept
