"""Chat completions, as Ollama, vLLM, llama.cpp, DeepSeek and many others serve them."""

import re
from collections.abc import Iterator

from apps.providers import history_repair, offered_schemas, output_formats
from apps.providers.adapters.base import Adapter, data_url, file_fields, reasoning_of
from apps.providers.dialects import Choice, Option
from apps.providers.replies import reasoning_details
from apps.providers.replies.completions import CompletionsReader
from apps.providers.replies.thinking_tags import CLOSING_TAGS
from apps.providers.vocabulary import Document, Image, Json, Message, Text, Thinking, ToolCall, ToolResult

# Some models read their own ids back, such as Kimi's "functions.search:0".
_CALL_ID = re.compile(r"[!-~]{1,40}")
# OpenAI's reasoning models take only `max_completion_tokens`; Ollama and DeepSeek take only `max_tokens`.
_OPENAI_REASONING = re.compile(r"gpt-[5-9]|o\d")
_NEEDS_REASONING = re.compile(r"deepseek|kimi", re.IGNORECASE)
_HAS_THINKING_SWITCH = re.compile(r"deepseek-v[4-9]|kimi|glm", re.IGNORECASE)
_GEMINI = re.compile(r"gemini", re.IGNORECASE)
_SIGNS_CALLS = re.compile(r"gemini(?!-[12])", re.IGNORECASE)
# What Google says to send in place of the signature of a call that Gemini did not make.
_NO_SIGNATURE = "skip_thought_signature_validator"
_EMPTY_CONTENT: dict[Option, str | None] = {"empty": "", "null": None, "space": " "}
_BRIDGE = {"role": "assistant", "content": "I have the results."}


class CompletionsAdapter(Adapter):
    path = "/chat/completions"
    reader = CompletionsReader

    def body(self) -> Json:
        names = ["max_tokens", "max_completion_tokens"]
        limit = self.choose(
            Choice.LIMIT_NAME, *(reversed(names) if _OPENAI_REASONING.match(self.card.model) else names)
        )
        body: Json = {
            "model": self.card.model,
            str(limit): self.card.reply_tokens,
            "stream": True,
            **self.optional(Choice.STREAM_OPTIONS, stream_options={"include_usage": True}),
            "messages": self._messages(),
            **self._thinking(),
        }
        if self.request.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": offered_schemas.from_text(tool.schema_text, self.card.model),
                    },
                }
                for tool in self.request.tools
            ]
        # Never beside tools: most servers hold every token to the schema, so the model could not call one.
        elif (answer := output_formats.for_openai(self.request.output_schema)) and self.sends_output_format():
            body["response_format"] = {"type": "json_schema", "json_schema": answer}
        return body

    def _thinking(self) -> Json:
        is_off = self.card.thinking == "off"
        # On this API, the newest GPT models take tools only while they do not reason.
        effort = self.choose(Choice.EFFORT, *self.efforts(), *([] if is_off else ["none"]))
        fields: Json = {"reasoning_effort": effort} if effort else {}
        if is_off and _HAS_THINKING_SWITCH.search(self.card.model):
            fields |= self.optional(Choice.THINKING, thinking={"type": "disabled"})
        return fields

    def _messages(self) -> list[Json]:
        history = self.history(_CALL_ID, with_images=self.card.reads_images)
        sent: list[Json] = []
        if self.request.system.strip() and self.needs(Choice.NO_SYSTEM_ROLE):
            history[0] = Message("user", [Text(self.request.system), *history[0].parts])
        elif self.request.system.strip():
            sent.append({"role": "system", "content": self.request.system})
        names: dict[str, str] = {}
        for message in history:
            if message.role == "assistant":
                names = {part.id: part.name for part in message.parts if isinstance(part, ToolCall)}
                sent.append(self._assistant(message))
                continue
            for entry in _user(message):
                if entry["role"] == "tool" and self._names_results():
                    entry["name"] = names[entry["tool_call_id"]]
                elif entry["role"] == "user" and names and self.needs(Choice.ROLE_ORDER, self.is_mistral):
                    sent.append(_BRIDGE)
                sent.append(entry)
        return sent

    def _names_results(self) -> bool:
        is_gemini = bool(_GEMINI.search(self.card.model))
        return bool(self.choose(Choice.TOOL_NAME, is_gemini, not is_gemini))

    def _assistant(self, message: Message) -> Json:
        calls = [part for part in message.parts if isinstance(part, ToolCall)]
        # Models that think between tool calls need that thinking again. Other thinking only fills the window.
        text = _tagged_thinking(message) if calls else ""
        text += "".join(part.text for part in message.parts if isinstance(part, Text))
        sent: Json = {
            "role": "assistant",
            "content": text or _EMPTY_CONTENT[self.choose(Choice.EMPTY_CONTENT, *_EMPTY_CONTENT)],
        }
        if self.is_mistral and (thoughts := _thinking_parts(message)) and self.sends(Choice.REASONING_BACK):
            sent["content"] = [*thoughts, _content(Text(text))] if text else thoughts
        reasoning = _reasoning(message)
        if self.needs(Choice.REASONING_ALWAYS, _NEEDS_REASONING.search(self.card.model)):
            reasoning["reasoning_content"] = reasoning_of(message)
        if reasoning:
            sent |= self.optional(Choice.REASONING_BACK, **reasoning)
        if calls:
            sent["tool_calls"] = [_call(call) for call in calls]
            is_signed = any(each.get("data") or each.get("signature") for each in sent.get("reasoning_details", ()))
            if not (is_signed or any(call.opaque for call in calls)):
                self._sign(sent)
        return sent

    def _sign(self, sent: Json) -> None:
        """Gemini looks at the first call of each reply. OpenRouter takes the signature in a field of its own."""
        places: list[Option] = ["extra_content", "reasoning_details"]
        if self.card.model.startswith("google/") and "googleapis.com" not in self.card.endpoint:
            places.reverse()
        first = sent["tool_calls"][0]
        options = [*places, False] if _SIGNS_CALLS.search(self.card.model) else [False, *places]
        match self.choose(Choice.SIGNATURE, *options):
            case "extra_content":
                first["extra_content"] = {"google": {"thought_signature": _NO_SIGNATURE}}
            case "reasoning_details":
                detail = {"type": "reasoning.encrypted", "format": "google-gemini-v1", "index": 0}
                sent["reasoning_details"] = [detail | {"id": first["id"], "data": _NO_SIGNATURE}]


def _reasoning(message: Message) -> Json:
    """Reasoning goes back in the fields that it came in."""
    fields: Json = {}
    for part in message.parts:
        if isinstance(part, Thinking) and part.opaque:
            if name := part.opaque.get("field"):
                fields[name] = fields.get(name, "") + part.text
            if "details" in part.opaque:
                fields["reasoning_details"] = reasoning_details.merged(part.opaque["details"])
    return fields


def _thinking_parts(message: Message) -> list[Json]:
    return [
        {"type": "thinking", "thinking": [_content(Text(part.text))]}
        for part in message.parts
        if isinstance(part, Thinking) and "part" in (part.opaque or {})
    ]


def _tagged_thinking(message: Message) -> str:
    return "".join(
        f"{tag}\n{part.text}{CLOSING_TAGS[tag]}\n\n"
        for part in message.parts
        if isinstance(part, Thinking) and (tag := (part.opaque or {}).get("tag"))
    )


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function, **(call.opaque or {})}


def _user(message: Message) -> Iterator[Json]:
    said: list[Text | Image | Document] = []
    for part in history_repair.images_apart(message).parts:
        if isinstance(part, ToolResult):
            yield {"role": "tool", "tool_call_id": part.call_id, "content": history_repair.result_text(part)}
        elif isinstance(part, Text | Image | Document):
            said.append(part)
    if any(isinstance(part, Image | Document) for part in said):
        yield {"role": "user", "content": [_content(part) for part in said]}
    elif said:
        yield {"role": "user", "content": "\n\n".join(part.text for part in said if isinstance(part, Text))}


def _content(part: Text | Image | Document) -> Json:
    if isinstance(part, Document):
        return {"type": "file", "file": file_fields(part)}
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}
