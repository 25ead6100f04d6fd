"""What the three adapters share: each writes one request body, and names the reader of its reply."""

import re
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar

from apps.providers import history_repair
from apps.providers.dialects import Choice, Option
from apps.providers.models import ModelCard
from apps.providers.replies.base import ReplyReader
from apps.providers.vocabulary import Document, Image, Json, Message, Request, Thinking

_NINE_CHARACTERS = re.compile(r"[a-zA-Z0-9]{9}")
_MISTRAL = re.compile(r"[sx]tral", re.IGNORECASE)
_EFFORTS = ("none", "minimal", "low")
# A name only saves the refusals by which a card would learn the same.
_LEAST_IS_LOW = re.compile(
    r"\bo\d|(gpt|gemini)-[\d.]+-pro|codex|astra|gpt-oss|gpt-6\.2-sol|gemini-3\.[7-9]", re.IGNORECASE
)
_LEAST_IS_MINIMAL = re.compile(r"gpt-5(?![.\d])|gemini-[3-9]", re.IGNORECASE)


class Adapter(ABC):
    """One request. Wherever servers differ, `body` asks `choose`, so a refusal can be answered with another form."""

    path: ClassVar[str]
    reader: ClassVar[type[ReplyReader]]

    def __init__(self, card: ModelCard, request: Request) -> None:
        self.card = card
        self.request = request
        # The options that are left to try, of the choices that this request involved.
        self.alternatives: dict[Choice, tuple[Option, ...]] = {}
        if card.base_url and card.api_key:
            self.choose(Choice.KEY_HEADER, "authorization", "x-api-key", "api-key")

    @abstractmethod
    def body(self) -> Json: ...

    def choose(self, choice: Choice, *options: Option) -> Option:
        """The option that the card has learned, or else the first."""
        learned = self.card.dialect.get(choice.key)
        index = options.index(learned) if learned in options else 0
        self.alternatives[choice] = options[index + 1 :]
        return options[index]

    def sends(self, choice: Choice) -> bool:
        return bool(self.choose(choice, True, False))

    def needs(self, choice: Choice, known: object = False) -> bool:
        return bool(known or self.choose(choice, False, True))

    def optional(self, choice: Choice, **fields: object) -> Json:
        return fields if self.sends(choice) else {}

    def sends_output_format(self) -> bool:
        return self.sends(Choice.OUTPUT_FORMAT) and self.sends(Choice.OUTPUT_SCHEMA)

    def history(self, call_id: re.Pattern[str], *, with_images: bool = True) -> list[Message]:
        request = self.request
        if self.needs(Choice.STALE_THINKING):
            bare = [Message(message.role, history_repair.unsigned(message.parts)) for message in request.messages]
            request = replace(request, messages=bare)
        if history_repair.has_documents(request) and not self.sends(Choice.DOCUMENTS):
            request = replace(request, messages=list(map(history_repair.documents_as_text, request.messages)))
        return history_repair.acceptable(
            request,
            call_id=_NINE_CHARACTERS if self.needs(Choice.SHORT_IDS, self.is_mistral) else call_id,
            with_images=with_images and history_repair.has_images(request) and self.sends(Choice.IMAGES),
            unsigned_as_text=self.needs(Choice.CALLS_AS_TEXT),
        )

    @property
    def is_mistral(self) -> bool:
        return bool(_MISTRAL.search(self.card.model))

    def efforts(self) -> tuple[Option, ...]:
        """For the two APIs of OpenAI's: the efforts that would suit the card, best first. False is the model's own."""
        model, level = self.card.model, self.card.thinking
        if level != "off":
            return (False,) if level == "auto" else (level, False)
        least = "low" if _LEAST_IS_LOW.search(model) else "minimal" if _LEAST_IS_MINIMAL.search(model) else "none"
        return (*_EFFORTS[_EFFORTS.index(least) :], False)


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def file_fields(document: Document) -> Json:
    """For the two APIs of OpenAI's, which tell a file's kind by its name."""
    return {"filename": "attached.pdf", "file_data": f"data:application/pdf;base64,{document.data}"}


def reasoning_of(message: Message) -> str:
    """DeepSeek and Kimi want some with every reply, even one that they did not make, and refuse an empty text."""
    return "".join(part.text for part in message.parts if isinstance(part, Thinking)) or " "
