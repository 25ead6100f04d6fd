from django.utils.translation import gettext_noop

from apps.core.wordings import Wordings


class Why(Wordings):
    """Why a caller may not use an agent, or an agent a tool."""

    CALLER_GONE = gettext_noop("The caller's account is deactivated or deleted.")
    CALLER_KEY_ENDED = gettext_noop("The caller's key is expired or revoked.")
    AGENT_DELETED = gettext_noop("The agent is deleted.")
    AGENT_NOT_SHARED = gettext_noop("The agent is not shared with the caller.")
    SUBAGENT_NOT_SHARED = gettext_noop("The sub-agent is not shared with the caller.")
    SUBAGENT_IN_A_CIRCLE = gettext_noop("That agent is at work on this task already, so it cannot be asked.")
    SUBAGENTS_TOO_DEEP = gettext_noop("Work can be handed down through %(count)d sub-agents at most.")

    SERVER_NOT_BOUND = gettext_noop("The tool's server is not bound to this agent.")
    MCP_SWITCHED_OFF = gettext_noop("MCP servers are switched off for this agent.")
    TOOLS_SERVER_DISABLED = gettext_noop("The tool's server is disabled.")
    TOOL_NOT_BOUND = gettext_noop("The tool is not bound to this agent.")
    RESOURCES_SWITCHED_OFF = gettext_noop("Resources are switched off for this server.")
    PROMPTS_SWITCHED_OFF = gettext_noop("Prompts are switched off for this server.")
    TOOL_DISABLED = gettext_noop("The tool is disabled.")
    TOOL_NOT_ACCEPTED = gettext_noop("The tool is new, and an administrator has not accepted it yet.")
    TOOL_REMOVED = gettext_noop("The server no longer offers this tool.")
