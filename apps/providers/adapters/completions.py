"""Chat completions, as Ollama, vLLM, llama.cpp, DeepSeek and many others serve them."""

import json
import re
from collections.abc import Iterator

from apps.providers import history_repair, offered_schemas
from apps.providers.adapters.base import Adapter, Block, Json, data_url, openai_usage
from apps.providers.errors import StreamFailed
from apps.providers.models import ModelCard
from apps.providers.vocabulary import BlockKind, Image, Message, Request, Stop, Text, Thinking, ToolCall, ToolResult

# Some models read their own ids back, such as Kimi's "functions.search:0".
_CALL_ID = re.compile(r"[!-~]{1,40}")
# OpenAI's reasoning models take only `max_completion_tokens`; Ollama and DeepSeek take only `max_tokens`.
_OPENAI_REASONING = re.compile(r"gpt-[5-9]|o\d")
# These reject an assistant's tool calls that come without `reasoning_content`, even ones they did not make.
_NEEDS_REASONING = re.compile(r"deepseek|kimi", re.IGNORECASE)
_REASONING_FIELDS = ("reasoning_content", "reasoning")
# Several servers say "stop" after tool calls. A reply without calls ends the turn either way.
_STOPS: dict[str, Stop] = {
    "stop": "tool_calls",
    "eos": "tool_calls",
    "tool_calls": "tool_calls",
    "length": "max_tokens",
    "model_length": "context_exceeded",
    "content_filter": "refusal",
}


class CompletionsAdapter(Adapter):
    path = "/chat/completions"

    def __init__(self, card: ModelCard, request: Request) -> None:
        super().__init__(card, request)
        self._calls: dict[int, Block] = {}
        self._refused = False

    def body(self) -> Json:
        messages = history_repair.acceptable(self.request, call_id=_CALL_ID, with_images=self.card.reads_images)
        sent: list[Json] = [{"role": "system", "content": self.request.system}] if self.request.system.strip() else []
        for message in messages:
            sent += _user(message) if message.role == "user" else [_assistant(message)]
        if _NEEDS_REASONING.search(self.card.model):
            sent = [{"reasoning_content": ""} | entry if "tool_calls" in entry else entry for entry in sent]
        body: Json = {
            "model": self.card.model,
            "max_completion_tokens"
            if _OPENAI_REASONING.match(self.card.model)
            else "max_tokens": self.card.reply_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
            "messages": sent,
        }
        if self.card.thinking != "auto":
            body["reasoning_effort"] = "none" if self.card.thinking == "off" else self.card.thinking
        if self.request.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": offered_schemas.from_text(tool.schema_text),
                    },
                }
                for tool in self.request.tools
            ]
        return body

    def read(self, event: Json) -> None:
        if event.get("error"):
            raise StreamFailed(event)
        if usage := event.get("usage"):
            details = usage.get("prompt_tokens_details")
            self.usage = openai_usage(usage.get("prompt_tokens"), usage.get("completion_tokens"), details)
        for choice in event.get("choices") or ():
            delta = choice.get("delta") or {}
            self._read_reasoning(delta)
            self._refused |= bool(delta.get("refusal"))
            self._read_content("text", delta.get("content") or delta.get("refusal"))
            for fragment in delta.get("tool_calls") or ():
                self._read_call(fragment)
            if reason := choice.get("finish_reason"):
                self.stop = "refusal" if self._refused else _STOPS.get(reason)

    def _current(self, kind: BlockKind) -> Block:
        return self.blocks[-1] if self.blocks and self.blocks[-1].kind == kind else self.open(kind)

    def _read_content(self, kind: BlockKind, content: str | list[Json] | None) -> None:
        """Mistral's reasoning models send a list of parts, where a thinking part holds another such list."""
        if isinstance(content, list):
            for part in content:
                self._read_content("thinking", part.get("thinking"))
                self._read_content(kind, part.get("text"))
        elif content:
            self.write(self._current(kind), content)

    def _read_reasoning(self, delta: Json) -> None:
        """Reasoning goes back in the field it came in."""
        for name in _REASONING_FIELDS:
            if delta.get(name):
                block = self._current("thinking")
                block.opaque = {**(block.opaque or {}), "field": name}
                self.write(block, delta[name])
                break
        if delta.get("reasoning_details"):
            block = next((block for block in self.blocks if block.kind == "thinking"), None) or self.open("thinking")
            block.opaque = block.opaque or {}
            block.opaque.setdefault("details", []).extend(delta["reasoning_details"])

    def _read_call(self, fragment: Json) -> None:
        index, call_id, function = fragment.get("index") or 0, fragment.get("id"), fragment.get("function") or {}
        block = self._calls.get(index)
        # Some servers number every call 0, and only the id tells them apart.
        if block is None or (call_id and call_id != block.call_id and function.get("name")):
            block = self._calls[index] = self.open("tool_call", function.get("name") or "", call_id or "")
            # This API closes no call by itself: the finish reason vouches for them all.
            block.closed = True
        self.name(block, function.get("name"))
        if fragment.get("extra_content"):
            block.opaque = {"extra_content": fragment["extra_content"]}
        arguments = function.get("arguments")
        self.write(block, json.dumps(arguments, ensure_ascii=False) if isinstance(arguments, dict) else arguments)


def _assistant(message: Message) -> Json:
    sent: Json = {
        "role": "assistant",
        "content": "".join(part.text for part in message.parts if isinstance(part, Text)),
    }
    for part in message.parts:
        if isinstance(part, Thinking) and part.opaque:
            if name := part.opaque.get("field"):
                sent[name] = sent.get(name, "") + part.text
            if "details" in part.opaque:
                sent["reasoning_details"] = part.opaque["details"]
        elif isinstance(part, ToolCall):
            call = {"id": part.id, "type": "function", "function": {"name": part.name, "arguments": part.arguments}}
            sent.setdefault("tool_calls", []).append(call | (part.opaque or {}))
    return sent


def _user(message: Message) -> Iterator[Json]:
    said: list[Text | Image] = []
    for part in message.parts:
        if isinstance(part, ToolResult):
            # A tool message holds only text, so its images follow in a user message.
            yield {
                "role": "tool",
                "tool_call_id": part.call_id,
                "content": history_repair.result_text(part) or "(an image)",
            }
            if pictures := [item for item in part.content if isinstance(item, Image)]:
                said += [Text(f"[Images returned by the tool call {part.call_id}:]"), *pictures]
        elif isinstance(part, Text | Image):
            said.append(part)
    if any(isinstance(part, Image) for part in said):
        yield {"role": "user", "content": [_content(part) for part in said]}
    elif said:
        yield {"role": "user", "content": "\n\n".join(part.text for part in said if isinstance(part, Text))}


def _content(part: Text | Image) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}
