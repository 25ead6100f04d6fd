"""What runs an operation. A new kind of tool is one more class here, which the snapshot gives to its servers."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Protocol

from apps.core.results import Result
from apps.core.tool_names import SUBAGENTS
from apps.gateway import database, filtering, reading
from apps.servers import tool_call
from apps.servers.client.invocation import Invocation
from apps.servers.models import McpServer, Tool
from apps.servers.target import ServerTarget
from apps.skills import SkillContext, registry

if TYPE_CHECKING:
    from apps.gateway.call import Call

# To be awaited just before the tool can first have an effect. It raises if the call may no longer run.
Sending = Callable[[], Awaitable[None]]


class Executor(Protocol):
    def place(self, call: "Call") -> object:
        """Where the effect lands. An approval is void once that has changed."""

    async def sign_in_url(self, user_id: int) -> str | None:
        """The link that this user must follow before a call can run."""

    async def run(self, call: "Call", record_id: int, sending: Sending) -> Result:
        """Raises TimeoutError, or one of `servers.errors`, which say whether the tool may have run."""


def executor_for(server: McpServer) -> Executor:
    if server.is_built_in:
        return AgentExecutor() if server.code == SUBAGENTS else SkillExecutor()
    return ServerExecutor(ServerTarget.of(server), repr((server.transport_type, *server.address)))


class HandedDown(Exception):
    """A sub-agent's turn does the work, and no process waits for it. See `gateway.subagents`."""


class _BuiltIn:
    def place(self, call: "Call") -> object:
        return call.workspace_id

    async def sign_in_url(self, user_id: int) -> None:
        return None


class AgentExecutor(_BuiltIn):
    async def run(self, call: "Call", record_id: int, sending: Sending) -> Result:
        await sending()
        raise HandedDown


class SkillExecutor(_BuiltIn):
    async def run(self, call: "Call", record_id: int, sending: Sending) -> Result:
        (person, agent, tool), bases = call.admitted, tuple(sorted(call.admitted.agent.knowledge_base_ids))
        context = SkillContext(
            person.id, agent.id, call.context.session_id, call.workspace_id, bases, record_id=record_id
        )
        await sending()
        async with asyncio.timeout(tool.server.timeout_seconds):
            return await registry.run(tool.server.code, tool.name, call.arguments.value, context)


@dataclass(frozen=True, slots=True)
class ServerExecutor:
    target: ServerTarget
    address: str = field(repr=False)

    def place(self, call: "Call") -> object:
        return self.address

    async def sign_in_url(self, user_id: int) -> str | None:
        return await database.patiently(tool_call.sign_in_url(self.target, user_id)) if self.target.per_user else None

    async def run(self, call: "Call", record_id: int, sending: Sending) -> Result:
        tool = call.admitted.tool
        if tool.kind != Tool.Kind.TOOL:
            read = reading.read_resource if tool.kind == Tool.Kind.RESOURCE else reading.get_prompt
            return await read(call, partial(self.ask, call, sending=sending))
        invocation = Invocation.of_tool(tool.name, call.arguments.encoded, decodes_text=call.context.in_turn)
        return await self.ask(call, invocation, sending)

    async def ask(self, call: "Call", invocation: Invocation, sending: Sending | None = None) -> Result:
        context = call.context
        return await tool_call.send(
            self.target,
            invocation,
            user_id=context.user_id,
            scope=context.scope,
            traceparent=call.passage.traceparent,
            on_progress=filtering.progress_of(call),
            log_reader=filtering.log_reader_of(call),
            hops=context.hops + 1,
            on_sending=sending,
            asking=call.passage.asking,
            caller=call.admitted.person.calling_through(call.admitted.agent) if self.target.audience else None,
        )
