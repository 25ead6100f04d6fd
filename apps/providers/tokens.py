"""A quick estimate of a request's size. It errs high, so history is summarised before a provider refuses it."""

from apps.providers.vocabulary import Image, Part, Request, ToolCall, ToolResult, ToolSpec

# Current tokenisers give about one token per three bytes, for JSON and for Chinese alike; English prose gives fewer.
BYTES_PER_TOKEN = 3
IMAGE_TOKENS = 1600
FRAMING_TOKENS = 8


def estimate(request: Request) -> int:
    parts = sum(_part(part) for message in request.messages for part in message.parts)
    return _text(request.system) + sum(map(estimate_tool, request.tools)) + parts


def estimate_tool(tool: ToolSpec) -> int:
    return FRAMING_TOKENS + _text(tool.name) + _text(tool.description) + _text(tool.schema_text)


def _part(part: Part) -> int:
    if isinstance(part, Image):
        return IMAGE_TOKENS
    if isinstance(part, ToolResult):
        return FRAMING_TOKENS + sum(map(_part, part.content))
    if isinstance(part, ToolCall):
        return FRAMING_TOKENS + _text(part.name) + _text(part.arguments)
    return FRAMING_TOKENS + _text(part.text)


def _text(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)
