"""A tool's result, checked and put into the form that Interlock hands on."""

from typing import Annotated, Any, NotRequired

from mcp.types import ContentBlock
from pydantic import Field, TypeAdapter
from pydantic_core import from_json, to_json
from typing_extensions import TypedDict

from apps.servers.client.failures import Garbled
from apps.servers.client.jsonrpc import Message


class _Result(TypedDict):
    """The SDK's own model would copy structured content value by value, and try every kind on every block."""

    content: list[Annotated[ContentBlock, Field(discriminator="type")]]
    isError: NotRequired[bool]
    _meta: NotRequired[dict[str, Any] | None]


_RESULT = TypeAdapter(_Result)


def wire_form(result: Message, *, is_modern: bool) -> Message:
    """Raises Garbled or pydantic's ValidationError for what is no tool result."""
    checked = _RESULT.validate_python(result, by_name=False)
    blocks = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in checked["content"]]
    wire: Message = {"content": blocks}
    if (structured := result.get("structuredContent")) is not None:
        if not (is_modern or isinstance(structured, dict)):
            raise Garbled
        wire["structuredContent"] = _finite(structured)
    wire["isError"] = checked.get("isError", False)
    # These keys describe the hop to the server, not the result.
    meta = {key: value for key, value in (checked.get("_meta") or {}).items() if not key.startswith("io.modelcontext")}
    return wire | {"_meta": _finite(meta)} if meta else wire


def _finite(value: Any) -> Any:
    """Python servers send NaN and infinities, which no turn could store. They become null."""
    written = to_json(value, inf_nan_mode="constants")
    return from_json(to_json(value, inf_nan_mode="null")) if b"NaN" in written or b"Infinity" in written else value
