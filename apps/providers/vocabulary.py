"""The one message vocabulary. The turn loop speaks it; adapters translate it for each API."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from apps.core import jsontext

Json = dict[str, Any]
# What a provider needs back with a part, such as a thinking signature. Only its adapter reads it.
Opaque = dict[str, Any] | None
BlockKind = Literal["text", "thinking", "tool_call"]
Stop = Literal["end", "tool_calls", "max_tokens", "refusal", "context_exceeded"]


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    opaque: Opaque = None
    kind: Literal["text"] = "text"


@dataclass(frozen=True, slots=True)
class Thinking:
    text: str
    opaque: Opaque = None
    kind: Literal["thinking"] = "thinking"


@dataclass(frozen=True, slots=True)
class ToolCall:
    """`arguments` is JSON text from the model, so it may be empty or broken."""

    id: str
    name: str
    arguments: str
    opaque: Opaque = None
    kind: Literal["tool_call"] = "tool_call"


@dataclass(frozen=True, slots=True)
class Image:
    """A stored message has the `digest` and `size` of its bytes. `data`, their base64, is loaded for a request."""

    media_type: str
    data: str = ""
    digest: str = ""
    size: int = 0
    kind: Literal["image"] = "image"


@dataclass(frozen=True, slots=True)
class Document:
    """A PDF in base64, made for one request and never stored. `text` takes its place if the server refuses it."""

    data: str
    pages: int
    text: str
    kind: Literal["document"] = "document"


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    content: list[Annotated[Text | Image, Field(discriminator="kind")]]
    is_error: bool = False
    kind: Literal["tool_result"] = "tool_result"


Part = Text | Thinking | ToolCall | Image | Document | ToolResult
ReplyPart = Text | Thinking | ToolCall


@dataclass(frozen=True, slots=True)
class Message:
    """Tool results travel in user messages."""

    role: Literal["user", "assistant"]
    parts: list[Part]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    input_schema: dict[str, Any]

    @cached_property
    def schema_text(self) -> str:
        return jsontext.dumps_leniently(self.input_schema)


@dataclass(frozen=True, slots=True)
class Request:
    system: str
    messages: list[Message]
    tools: list[ToolSpec] = field(default_factory=list)
    # `system` says it too, because not every server can be made to keep to it.
    output_schema: Json | None = None


@dataclass(frozen=True, slots=True)
class Usage:
    """The four counts do not overlap: `input_tokens` leaves out what the cache read or wrote."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens


@dataclass(frozen=True, slots=True)
class BlockStart:
    """Indexes count 0, 1, 2… within one reply. `name` is the tool's, for a tool call."""

    index: int
    kind: BlockKind
    name: str = ""


# Not frozen, which would make each of them cost twice as much.
@dataclass(slots=True)
class Delta:
    index: int
    text: str


@dataclass(frozen=True, slots=True)
class Reply:
    """The last event of a stream. `parts[i]` is the block that had index i, unless the end showed it to be two.

    Tool calls are whole, and may run, only when `stop` is "tool_calls".
    """

    parts: list[ReplyPart]
    stop: Stop
    usage: Usage


StreamEvent = BlockStart | Delta | Reply

_PARTS: TypeAdapter[list[Part]] = TypeAdapter(list[Annotated[Part, Field(discriminator="kind")]])


def dump_parts(parts: Iterable[Part]) -> list[dict[str, Any]]:
    return _PARTS.dump_python(list(parts), exclude_none=True)


def load_parts(dumped: list[dict[str, Any]]) -> list[Part]:
    return _PARTS.validate_python(dumped)
