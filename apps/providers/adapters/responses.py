"""OpenAI's Responses API, used without server-side state: reasoning comes back encrypted and is stored by us."""

import re
from collections.abc import Iterator
from typing import cast

from apps.providers import history_repair, offered_schemas
from apps.providers.adapters.base import Adapter, Block, Json, data_url, openai_usage
from apps.providers.errors import StreamFailed
from apps.providers.models import ModelCard
from apps.providers.vocabulary import Image, Message, Request, Stop, Text, Thinking, ToolCall, ToolResult

_CALL_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
# These reject the `reasoning` parameter.
_NOT_REASONING = re.compile(r"gpt-[34]|chat-latest|chatgpt")
# These cannot turn reasoning off.
_ALWAYS_REASONING = re.compile(r"^o\d|gpt-5(?![.\d])|-pro\b|codex|astra|gpt-oss")
_INCOMPLETE: dict[str, Stop] = {"max_output_tokens": "max_tokens", "content_filter": "refusal"}
_TEXT_DELTAS = {
    "response.output_text.delta",
    "response.refusal.delta",
    "response.function_call_arguments.delta",
    "response.reasoning_summary_text.delta",
    "response.reasoning_text.delta",
}


class ResponsesAdapter(Adapter):
    path = "/responses"

    def __init__(self, card: ModelCard, request: Request) -> None:
        super().__init__(card, request)
        self._by_index: dict[int, Block] = {}
        self._refused = False

    def body(self) -> Json:
        messages = history_repair.acceptable(self.request, call_id=_CALL_ID, with_images=True)
        body: Json = {
            "model": self.card.model,
            "max_output_tokens": self.card.reply_tokens,
            "stream": True,
            "store": False,
            "input": [item for message in messages for item in _items(message)],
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
                    "parameters": offered_schemas.from_text(tool.schema_text),
                    "strict": False,
                }
                for tool in self.request.tools
            ]
        return body

    def _reasoning(self) -> Json:
        if _NOT_REASONING.search(self.card.model):
            return {}
        level = self.card.thinking
        if level == "off":
            reasoning = {"effort": "low" if _ALWAYS_REASONING.search(self.card.model) else "none"}
        else:
            reasoning = {"summary": "auto"} if level == "auto" else {"summary": "auto", "effort": level}
        return {"reasoning": reasoning, "include": ["reasoning.encrypted_content"]}

    def read(self, event: Json) -> None:
        kind = event.get("type")
        block = self._by_index.get(event.get("output_index", 0))
        if kind in _TEXT_DELTAS and block:
            self._refused |= kind == "response.refusal.delta"
            self.write(block, event["delta"])
        elif kind == "response.reasoning_summary_part.added" and block and block.pieces:
            self.write(block, "\n\n")
        elif kind == "response.output_item.added":
            if started := self._start(event["item"]):
                self._by_index[event.get("output_index", 0)] = started
        elif kind == "response.output_item.done" and block:
            self._close(block, event["item"])
        elif kind in ("response.completed", "response.incomplete"):
            self._finish(event["response"], complete=kind == "response.completed")
        elif kind == "response.failed":
            raise StreamFailed(event["response"].get("error"))
        elif kind == "error":
            raise StreamFailed(event)

    def _start(self, item: Json) -> Block | None:
        match item["type"]:
            case "message":
                return self.open("text")
            case "reasoning":
                return self.open("thinking")
            case "function_call":
                return self.open("tool_call", item["name"], item["call_id"])
        return None

    def _close(self, block: Block, item: Json) -> None:
        block.closed = item.get("status") != "incomplete"
        if block.kind == "tool_call" and not block.pieces:
            self.write(block, item.get("arguments"))
        elif block.kind == "thinking" and item.get("encrypted_content"):
            block.opaque = {
                "item": {name: value for name, value in item.items() if name != "status" and value is not None}
            }
        elif block.kind == "text" and item.get("phase"):
            block.opaque = {"phase": item["phase"]}

    def _finish(self, response: Json, complete: bool) -> None:
        usage = response.get("usage") or {}
        self.usage = openai_usage(
            usage.get("input_tokens"), usage.get("output_tokens"), usage.get("input_tokens_details")
        )
        if complete:
            self.stop = "refusal" if self._refused else "tool_calls"
        else:
            self.stop = _INCOMPLETE.get((response.get("incomplete_details") or {}).get("reason", ""))


def _items(message: Message) -> Iterator[Json]:
    if message.role == "user":
        yield from (_output(part) for part in message.parts if isinstance(part, ToolResult))
        if content := [_content(part) for part in message.parts if isinstance(part, Text | Image)]:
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


def _content(part: Text | Image) -> Json:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
