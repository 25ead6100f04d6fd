"""The names of tool search's two tools. No skill may take them, and a server's tools have its code in theirs."""

SEARCH_TOOLS = "search_tools"
CALL_TOOL = "call_tool"
RESERVED = frozenset({SEARCH_TOOLS, CALL_TOOL})

# The built-in tools that read a session's own files. A turn needs no binding for them.
ATTACHMENT_READERS = ("read_attachment", "search_attachments")
# The tool that asks a sub-agent is named with this and the agent's code.
ASK_PREFIX = "ask_"
# The code of the built-in server that has those tools. No other server can have a dot in its code.
SUBAGENTS = "interlock.agents"
