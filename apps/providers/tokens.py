"""A quick estimate of a request's size. It errs high, so history is summarised before a provider refuses it."""

import re

from apps.providers.vocabulary import Document, Image, Part, Request, Text, ToolCall, ToolResult, ToolSpec

# Current tokenisers give about one token per three bytes, for JSON and for Chinese alike; English prose gives fewer.
BYTES_PER_TOKEN = 3
IMAGE_TOKENS = 1600
FRAMING_TOKENS = 8
# No tokeniser joins two words, or many Chinese, Japanese or Korean characters.
_A_TOKEN_OR_MORE = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{1,3}|[^\s\u3040-\u9fff\uac00-\ud7af]{1,24}")


def estimate(request: Request) -> int:
    parts = sum(_part(part) for message in request.messages for part in message.parts)
    return _text(request.system) + sum(map(estimate_tool, request.tools)) + parts


def at_least(request: Request) -> int:
    """A count that errs low. It leaves out what a server may, such as earlier thinking."""
    parts = [part for message in request.messages for part in message.parts]
    items = [item for part in parts for item in (part.content if isinstance(part, ToolResult) else [part])]
    texts = [item.text for item in items if isinstance(item, Text)] + [tool.description for tool in request.tools]
    return sum(len(_A_TOKEN_OR_MORE.findall(text)) for text in (request.system, *texts))


def estimate_tool(tool: ToolSpec) -> int:
    return FRAMING_TOKENS + _text(tool.name) + _text(tool.description) + _text(tool.schema_text)


def _part(part: Part) -> int:
    if isinstance(part, Image):
        return IMAGE_TOKENS
    if isinstance(part, Document):
        # Each page is read as a picture too.
        return part.pages * IMAGE_TOKENS + _text(part.text)
    if isinstance(part, ToolResult):
        return FRAMING_TOKENS + sum(map(_part, part.content))
    if isinstance(part, ToolCall):
        return FRAMING_TOKENS + _text(part.name) + _text(part.arguments)
    return FRAMING_TOKENS + _text(part.text)


def _text(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)
