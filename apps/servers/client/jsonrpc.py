"""JSON-RPC messages, to and from bytes."""

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from mcp.shared.exceptions import MCPError
from pydantic_core import from_json, to_json

from apps.servers.client.text import without_half_characters

Message = dict[str, Any]
# How far the work is, of how much, and in words.
Step = tuple[float, float | None, str | None]


@dataclass(slots=True, eq=False)
class Request:
    """It is sent once."""

    method: str
    params: Mapping[str, Any] = field(default_factory=dict)
    meta: Mapping[str, Any] = field(default_factory=dict)
    # A further parameter, which is JSON already.
    arguments: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    # For whom it is made, on a connection that everyone shares.
    user_id: int | None = None
    on_step: Callable[[Step], None] | None = None
    # Applied to the result as it is parsed, so that a large one needs no second turn.
    read: Callable[[Message], Message] = dict

    id: int = field(default=0, init=False)
    answer: asyncio.Future[Message | Exception] = field(default_factory=asyncio.Future, init=False)
    # The server has reported progress on it, or has asked a question meanwhile.
    is_heard_of: bool = field(default=False, init=False)

    def encode(self, envelope: Mapping[str, Any]) -> bytes:
        meta = {**self.meta, **envelope}
        if self.on_step:
            meta["progressToken"] = self.id
        params = {**self.params, "_meta": meta} if meta else self.params
        text = encode(id=self.id, method=self.method, params=params)
        return b"".join((text[:-2], b',"arguments":', self.arguments, b"}}")) if self.arguments else text

    def settle(self, answer: Message | Exception) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)


def encode(*, params: Mapping[str, Any] | None = None, **fields: Any) -> bytes:
    return to_json({"jsonrpc": "2.0", **fields, "params": params} if params else {"jsonrpc": "2.0", **fields})


def decode(text: bytes) -> Message:
    """Empty for what is no JSON-RPC message."""
    try:
        message = from_json(text)
    except ValueError:
        message = _salvage(text.decode(errors="replace").encode())
    return message if isinstance(message, dict) and message.get("jsonrpc") == "2.0" else {}


def error_in(message: Message) -> MCPError | None:
    match message:
        case {"error": {"code": int(code), "message": str(words), **rest}}:
            return MCPError(code, words, rest.get("data"))
    return None


def _salvage(text: bytes) -> Any:
    with suppress(ValueError):
        return from_json(without_half_characters(text))
    # An answer that is nested too deeply is handed on empty, or its caller would wait out the whole timeout.
    with suppress(ValueError, RecursionError):
        match json.loads(text):
            case {"jsonrpc": version, "id": int(number), **rest} if "method" not in rest:
                return {"jsonrpc": version, "id": number}
    return None
