"""OpenAI's Responses API, used without server-side state: reasoning comes back encrypted and is stored by us."""

import re
from collections.abc import Iterator
from typing import cast

from apps.providers import history_repair, offered_schemas, output_formats
from apps.providers.adapters.base import Adapter, data_url, file_fields, reasoning_of
from apps.providers.dialects import Choice
from apps.providers.replies.responses import ResponsesReader
from apps.providers.vocabulary import Document, Image, Json, Message, Text, Thinking, ToolCall, ToolResult

_CALL_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
# These reject the `reasoning` parameter.
_NOT_REASONING = re.compile(r"gpt-[34]|chat-latest|chatgpt")


class ResponsesAdapter(Adapter):
    path = "/responses"
    reader = ResponsesReader

    def body(self) -> Json:
        body: Json = {
            "model": self.card.model,
            **self.optional(Choice.OUTPUT_LIMIT, max_output_tokens=self.card.reply_tokens),
            "stream": True,
            **self.optional(Choice.STORE, store=False),
            "input": [item for message in self.history(_CALL_ID) for item in self._items(message)],
            **self._reasoning(),
        }
        if self.request.system.strip():
            body["instructions"] = self.request.system
        if self.request.tools:
            # Strict mode, which is the default here, would make every optional parameter required.
            body["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": offered_schemas.from_text(tool.schema_text, self.card.model),
                    **self.optional(Choice.STRICT, strict=False),
                }
                for tool in self.request.tools
            ]
        if (answer := output_formats.for_openai(self.request.output_schema)) and self.sends_output_format():
            body["text"] = {"format": {"type": "json_schema", **answer}}
        return body

    def _reasoning(self) -> Json:
        if _NOT_REASONING.search(self.card.model):
            return {}
        reasoning = {} if self.card.thinking == "off" else self.optional(Choice.SUMMARY, summary="auto")
        if effort := self.choose(Choice.EFFORT, *self.efforts()):
            reasoning["effort"] = effort
        fields = self.optional(Choice.REASONING, reasoning=reasoning) if reasoning else {}
        return fields | self.optional(Choice.INCLUDE, include=["reasoning.encrypted_content"])

    def _items(self, message: Message) -> list[Json]:
        if message.role == "user" and self.needs(Choice.IMAGES_APART):
            message = history_repair.images_apart(message)
        items = list(_items(message))
        if message.role == "assistant" and items[0]["type"] != "reasoning" and self.needs(Choice.REASONING_ALWAYS):
            content = [{"type": "reasoning_text", "text": reasoning_of(message)}]
            return [{"type": "reasoning", "summary": [], "content": content}, *items]
        return items


def _items(message: Message) -> Iterator[Json]:
    if message.role == "user":
        yield from (_output(part) for part in message.parts if isinstance(part, ToolResult))
        if content := [_content(part) for part in message.parts if isinstance(part, Text | Image | Document)]:
            yield {"type": "message", "role": "user", "content": content}
        return
    for part in message.parts:
        match part:
            case Thinking(opaque={"item": item}):
                yield cast(Json, item)
            case Text(opaque={"phase": phase}):
                yield {"type": "message", "role": "assistant", "content": part.text, "phase": phase}
            case Text():
                yield {"type": "message", "role": "assistant", "content": part.text}
            case ToolCall():
                yield {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": part.arguments}


def _output(result: ToolResult) -> Json:
    text = history_repair.result_text(result)
    pictures = [_content(item) for item in result.content if isinstance(item, Image)]
    words = [_content(Text(text))] if text else []
    return {"type": "function_call_output", "call_id": result.call_id, "output": words + pictures if pictures else text}


def _content(part: Text | Image | Document) -> Json:
    if isinstance(part, Document):
        return {"type": "input_file", **file_fields(part)}
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
