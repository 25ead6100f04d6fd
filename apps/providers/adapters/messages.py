"""Anthropic's Messages API."""

import json
import re
from collections.abc import Sequence
from typing import assert_never

from apps.providers import offered_schemas, output_formats
from apps.providers.adapters.base import Adapter, reasoning_of
from apps.providers.dialects import Choice, Option
from apps.providers.replies.messages import MessagesReader
from apps.providers.vocabulary import (
    Document,
    Image,
    Json,
    Message,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)

_CALL_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
# Claude 4.5 and earlier think within a budget; later models decide for themselves.
_BUDGETED = re.compile(r"claude-(3|[a-z]+-4(?![-.][6-9](?!\d)))")
# The ways to ask for no thinking, or for little, and the models that are known to refuse the first or the first two.
_LEAST_THINKING = ("disabled", "between_tools", "adaptive", False)
_THINKS_BETWEEN_TOOLS = re.compile(r"claude-sonnet-5[-.]5")
_ALWAYS_THINKS = re.compile(r"claude-(fable|mythos|opus-5[-.][5-9]|sonnet-5[-.][6-9])")
_BUDGETS = {"low": 1024, "medium": 4096, "high": 16384}
_CACHED = {"type": "ephemeral"}


class MessagesAdapter(Adapter):
    path = "/v1/messages"
    reader = MessagesReader

    def body(self) -> Json:
        messages = self.history(_CALL_ID)
        body: Json = {
            "model": self.card.model,
            "max_tokens": self.card.reply_tokens,
            "stream": True,
            "messages": [{"role": message.role, "content": self._content(message)} for message in messages],
            **self._thinking(messages),
        }
        # One breakpoint follows the conversation; the one on the system prompt serves all an agent's sessions.
        cached = self.choose(Choice.CACHE, "all", "system", False)
        if cached == "all":
            body["cache_control"] = _CACHED
        if self.request.system.strip():
            block = {"type": "text", "text": self.request.system}
            body["system"] = [{**block, "cache_control": _CACHED} if cached else block]
        if self.request.tools:
            body["tools"] = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": offered_schemas.from_text(tool.schema_text, self.card.model),
                }
                for tool in self.request.tools
            ]
        answer = output_formats.closed(self.request.output_schema, takes_optional=True)
        if answer and self.sends_output_format() and self.sends(Choice.OUTPUT_CONFIG):
            body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": answer}
        return body

    def _content(self, message: Message) -> list[Json]:
        blocks = _blocks(message.parts)
        if message.role == "assistant" and blocks[0]["type"] != "thinking" and self.needs(Choice.REASONING_ALWAYS):
            return [{"type": "thinking", "thinking": reasoning_of(message), "signature": ""}, *blocks]
        return blocks

    def _thinking(self, messages: list[Message]) -> Json:
        level = self.card.thinking
        kind = self.choose(Choice.THINKING, *self._thinking_types())
        if kind == "enabled":
            budget = min(_BUDGETS.get(level, 0), self.card.reply_tokens // 2)
            if budget < _BUDGETS["low"] or _tool_use_began_without_thinking(messages):
                return {}
            return {"thinking": {"type": kind, "budget_tokens": budget}}
        fields: Json = {"thinking": {"type": kind}} if kind else {}
        if kind == "adaptive":
            fields["thinking"] |= self.optional(Choice.DISPLAY, display="summarized")
        if kind in ("adaptive", "between_tools") and level != "auto":
            fields |= self.optional(Choice.OUTPUT_CONFIG, output_config={"effort": "low" if level == "off" else level})
        return fields

    def _thinking_types(self) -> tuple[Option, ...]:
        model = self.card.model
        if self.card.thinking != "off":
            is_adaptive = "claude" in model and not _BUDGETED.search(model)
            return ("adaptive", "enabled", False) if is_adaptive else ("enabled", "adaptive", False)
        if _BUDGETED.search(model):
            return (False,)
        return _LEAST_THINKING[2 if _ALWAYS_THINKS.search(model) else 1 if _THINKS_BETWEEN_TOOLS.search(model) else 0 :]


def _tool_use_began_without_thinking(messages: list[Message]) -> bool:
    """With a budget, the API wants the unfinished run of tool calls to open with a thinking block."""
    first = len(messages)
    while first > 2 and isinstance(messages[first - 1].parts[0], ToolResult):
        first -= 2
    if first == len(messages):
        return False
    opening = messages[first].parts[0]
    return not (isinstance(opening, Thinking) and _block(opening))


def _blocks(parts: Sequence[Part]) -> list[Json]:
    return [block for part in parts if (block := _block(part))]


def _block(part: Part) -> Json | None:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case Thinking(opaque={"signature": signature}) if signature:
            return {"type": "thinking", "thinking": part.text, "signature": signature}
        case Thinking(opaque={"redacted": data}):
            return {"type": "redacted_thinking", "data": data}
        case Thinking():
            return None
        case ToolCall():
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": json.loads(part.arguments)}
        case ToolResult():
            content = _blocks(part.content)
            if part.is_error:
                # An error result may hold only text.
                content = [block for block in content if block["type"] == "text"] or _blocks([Text("Failed.")])
            return {"type": "tool_result", "tool_use_id": part.call_id, "content": content, "is_error": part.is_error}
        case Image():
            return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.data}}
        case Document():
            source = {"type": "base64", "media_type": "application/pdf", "data": part.data}
            return {"type": "document", "source": source}
        case _:
            assert_never(part)
