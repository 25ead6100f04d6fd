"""The names of tool search's two tools. No skill may take them, and a server's tools have its code in theirs."""

SEARCH_TOOLS = "search_tools"
CALL_TOOL = "call_tool"
RESERVED = frozenset({SEARCH_TOOLS, CALL_TOOL})

# The built-in tools that read a session's own files. A turn needs no binding for them.
ATTACHMENT_READERS = ("read_attachment", "search_attachments")
