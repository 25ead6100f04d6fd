"""Turns any stored history into one that every model API accepts.

Thinking signatures bind all earlier messages as they were sent, so nothing here may let a later message change
how an answered one is sent.
"""

import hashlib
import json
import re
from dataclasses import replace

from apps.providers import images
from apps.providers.vocabulary import Document, Image, Message, Part, Request, Text, Thinking, ToolCall, ToolResult

_CONTINUE = Message("user", [Text("Continue.")])
_NO_RESULT = "No result was recorded for this call."


def acceptable(
    request: Request, *, call_id: re.Pattern[str], with_images: bool, unsigned_as_text: bool = False
) -> list[Message]:
    """Messages that alternate from user to user, each call answered at the head of the next message.

    No part is blank, call ids are unique and match `call_id`, and arguments are JSON objects.
    """
    exchanges = _Exchanges(call_id, with_images, bool(request.tools), unsigned_as_text)
    for message in request.messages:
        if message.role == "assistant":
            exchanges.add_assistant(message.parts)
        else:
            exchanges.add_user(message.parts)
    exchanges.close_user_message()
    return exchanges.messages


def unsigned(parts: list[Part]) -> list[Part]:
    """A reply without what its provider bound to the context in which it was made.

    Thinking that came as plain text is bound to nothing, and stays for the models that want theirs back.
    """
    return [
        replace(part, opaque=None) if isinstance(part, Text | Thinking | ToolCall) else part
        for part in parts
        if not isinstance(part, Thinking) or "field" in (part.opaque or {})
    ]


def has_images(request: Request) -> bool:
    return any(
        isinstance(item, Image | Document)
        for message in request.messages
        for part in message.parts
        for item in (part.content if isinstance(part, ToolResult) else (part,))
    )


def has_documents(request: Request) -> bool:
    return any(isinstance(part, Document) for message in request.messages for part in message.parts)


def documents_as_text(message: Message) -> Message:
    return Message(message.role, [Text(part.text) if isinstance(part, Document) else part for part in message.parts])


def images_apart(message: Message) -> Message:
    """For the servers that take only text in a result: its images follow, as the person's."""
    parts: list[Part] = []
    for part in message.parts:
        if isinstance(part, ToolResult) and (pictures := [item for item in part.content if isinstance(item, Image)]):
            words: list[Text | Image] = [item for item in part.content if isinstance(item, Text)]
            parts.append(replace(part, content=words or [Text("(an image)")]))
            parts += [Text(f"[Images returned by the tool call {part.call_id}:]"), *pictures]
        else:
            parts.append(part)
    return Message(message.role, parts)


def result_text(result: ToolResult) -> str:
    """For the APIs that have no error flag on a result."""
    text = "\n".join(item.text for item in result.content if isinstance(item, Text))
    return f"Error: {text}" if result.is_error else text


class _Exchanges:
    def __init__(self, call_id: re.Pattern[str], with_images: bool, with_tools: bool, unsigned_as_text: bool) -> None:
        self.call_id = call_id
        self.with_images = with_images
        self.with_tools = with_tools
        self.unsigned_as_text = unsigned_as_text
        self.messages: list[Message] = []
        self.used_ids: set[str] = set()
        # The last assistant message's calls as (stored id, id as sent), and the user message that is forming.
        self.calls: list[tuple[str, str]] = []
        self.results: dict[str, ToolResult] = {}
        self.said: list[Part] = []

    def add_assistant(self, parts: list[Part]) -> None:
        kept = [part for part in parts if isinstance(part, Thinking | ToolCall) or _is_words(part)]
        while kept and isinstance(kept[-1], Thinking):
            kept.pop()
        if kept:
            self.close_user_message()
            as_text = not self.with_tools or (self.unsigned_as_text and not _is_signed(kept))
            write = _told if as_text else self._call
            sent = [write(part) if isinstance(part, ToolCall) else part for part in kept]
            self.messages.append(Message("assistant", sent))

    def add_user(self, parts: list[Part]) -> None:
        for part in parts:
            if isinstance(part, ToolResult):
                self._add_result(part)
            elif isinstance(part, Text | Image):
                self.said += self._content([part])
            elif isinstance(part, Document):
                self.said.append(part)

    def close_user_message(self) -> None:
        results = [self.results.get(sent) or ToolResult(sent, [Text(_NO_RESULT)], True) for _, sent in self.calls]
        parts = [*results, *self.said]
        self.messages.append(Message("user", parts) if parts else _CONTINUE)
        self.calls, self.results, self.said = [], {}, []

    def _call(self, call: ToolCall) -> Part:
        sent = call.id
        while sent in self.used_ids or not self.call_id.fullmatch(sent):
            # Nine letters and digits suit every API, Mistral's included.
            sent = hashlib.sha256(f"{sent!a}{len(self.used_ids)}".encode()).hexdigest()[:9]
        self.used_ids.add(sent)
        self.calls.append((call.id, sent))
        name = re.sub(r"[^a-zA-Z0-9_-]", "_", call.name)[:64] or "unnamed"
        return replace(call, id=sent, name=name, arguments=_object_text(call.arguments))

    def _add_result(self, result: ToolResult) -> None:
        content = self._content(result.content) or [Text("(no output)")]
        for stored, sent in self.calls:
            if stored == result.call_id and sent not in self.results:
                self.results[sent] = ToolResult(sent, content, result.is_error)
                return
        self.said += [Text("[A tool call failed:]" if result.is_error else "[A tool call returned:]"), *content]

    def _content(self, items: list[Text | Image]) -> list[Text | Image]:
        return [
            self._image(item) if isinstance(item, Image) else item
            for item in items
            if isinstance(item, Image) or _is_words(item)
        ]

    def _image(self, image: Image) -> Text | Image:
        return images.sendable(image) if self.with_images else images.placeholder("this model reads only text")


def _told(call: ToolCall) -> Part:
    return Text(f"[Called the tool {call.name} with {call.arguments or '{}'}]")


def _is_signed(parts: list[Part]) -> bool:
    return any(part.opaque for part in parts if isinstance(part, Thinking | ToolCall))


def _is_words(part: Part) -> bool:
    return isinstance(part, Text) and bool(part.text.strip())


def _object_text(arguments: str) -> str:
    """Broken arguments stay visible, so that the model can make sense of the error it got for them."""
    if not arguments.strip():
        return "{}"
    try:
        value = json.loads(arguments)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        value = None
    return arguments if isinstance(value, dict) else json.dumps({"INVALID_JSON": arguments}, ensure_ascii=False)
