"""Who may use which agent, tool and workspace. Each check gives the reason to refuse, or None."""

from datetime import datetime
from typing import Any

from apps.gateway.context import CallContext
from apps.gateway.snapshot import AgentEntry, Person, Snapshot, ToolEntry
from apps.policies.rules import Facts
from apps.servers.models import Tool

KNOWLEDGE_SEARCH = ("knowledge", "search_knowledge")


def caller_refusal(snapshot: Snapshot, context: CallContext, now: datetime) -> str | None:
    person, agent = snapshot.people.get(context.user_id), snapshot.agents.get(context.agent_id)
    if person is None or not person.active:
        return "The caller's account is deactivated or deleted."
    if context.key_id is not None:
        key = snapshot.keys.get(context.key_id)
        if key is None or key.expired(now) or key.user_id != person.id or key.agent_id not in (None, context.agent_id):
            return "The caller's key is expired or revoked."
    if agent is None:
        return "The agent is deleted."
    if not (person.uses_every_agent or person.group_ids & agent.group_ids):
        return "The agent is not shared with the caller."
    return None


def pause_refusal(snapshot: Snapshot, context: CallContext, tool: ToolEntry | None) -> str | None:
    if not snapshot.pauses:
        return None
    scopes = [(None, None), ("user", context.user_id), ("agent", context.agent_id), ("server", tool and tool.server.id)]
    return next((snapshot.pauses[scope] for scope in scopes if scope in snapshot.pauses), None)


def tool_refusal(agent: AgentEntry, tool: ToolEntry) -> str | None:
    server = tool.server
    built_in = server.is_built_in
    # Giving an agent a knowledge base is what binds the tool that searches it.
    implied = built_in and (server.code, tool.name) == KNOWLEDGE_SEARCH and bool(agent.knowledge_base_ids)
    if server.id not in agent.server_ids and not implied:
        return "The tool's server is not bound to this agent."
    if not (built_in or agent.mcp_enabled):
        return "MCP servers are switched off for this agent."
    if not server.enabled:
        return "The tool's server is disabled."
    if not (implied or tool.id in agent.tool_ids or (not built_in and server.id in agent.whole_server_ids)):
        return "The tool is not bound to this agent."
    if not tool.enabled:
        return "The tool is disabled."
    if tool.state == Tool.State.NEW:
        return "The tool is new, and an administrator has not accepted it yet."
    if tool.state == Tool.State.REMOVED:
        return "The server no longer offers this tool."
    return None


def usable_workspace(snapshot: Snapshot, person: Person, workspace_id: int | None) -> int | None:
    shared_with = snapshot.workspace_groups.get(workspace_id or 0)
    usable = shared_with is not None and (person.uses_every_workspace or person.group_ids & shared_with)
    return workspace_id if usable else None


def facts(person: Person, agent: AgentEntry, tool: ToolEntry, arguments: Any, now: datetime) -> Facts:
    return Facts(arguments, person.name, person.group_names, agent.code, tool.name, tool.read_only, now)
