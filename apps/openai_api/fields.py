"""Reads the body of a chat completion. No field is lost in silence: it is honoured, named in a header, or refused."""

from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError

from apps.openai_api import messages
from apps.openai_api.errors import invalid
from apps.openai_api.messages import Said
from apps.turns import output_schemas

HONOURED = {"model", "messages", "stream", "stream_options", "response_format", "user"}
# An answer is right without these, and the agent's model card decides most of them.
IGNORED = {
    *("temperature", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty", "repetition_penalty", "seed"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort", "verbosity", "prediction", "parallel_tool_calls"),
    *("store", "metadata", "service_tier", "safety_identifier"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
}
_OWN_TOOLS = "An agent calls its own tools, through the gateway, and never a client's."
_ONLY_TEXT = "An agent answers in text."
_NO_TOKENS = "An agent gives no access to its model's tokens."
# The values with which each asks for nothing, and why any other is refused.
REFUSED: dict[str, tuple[list[Any], str]] = {
    **dict.fromkeys(("tools", "functions"), ([[]], _OWN_TOOLS)),
    **dict.fromkeys(("tool_choice", "function_call"), (["auto"], _OWN_TOOLS)),
    **dict.fromkeys(("logprobs", "top_logprobs", "logit_bias"), ([False, {}], _NO_TOKENS)),
    "web_search_options": ([], _OWN_TOOLS),
    "n": ([1], "A request is one turn, whose tools have effects, so it has one answer."),
    "stop": ([[], ""], "An agent's answer is not cut at a sequence."),
    "modalities": ([["text"]], _ONLY_TEXT),
    "audio": ([], _ONLY_TEXT),
    "moderation": ([], "Interlock has no moderation model."),
}
_KINDS = {str: "a string", bool: "true or false", dict: "an object"}


@dataclass(frozen=True, slots=True)
class Asked:
    agent_code: str
    # What the system and developer messages say.
    instruction: str
    # The other messages. The last is the user's.
    messages: list[Said]
    output_schema: dict[str, Any] | None
    # The client's name for the person whom it serves.
    end_user: str
    streams: bool
    includes_usage: bool
    ignored: list[str]


def read(body: Any) -> Asked:
    if not isinstance(body, dict):
        raise invalid(None, "The body must be a JSON object.")
    given = {name: value for name, value in body.items() if value is not None}
    for name, value in given.items():
        if name in REFUSED:
            harmless, reason = REFUSED[name]
            if value not in harmless:
                raise invalid(name, f"{reason} Leave this field out.", "unsupported_parameter")
        elif name not in HONOURED | IGNORED:
            raise invalid(name[:100], "There is no such field.", "unknown_parameter")
    if not (code := _field(given, "model", str)):
        raise invalid("model", "Give the code of an agent, as /v1/models lists them.")
    instruction, said = messages.read(given.get("messages"))
    return Asked(
        code,
        instruction,
        said,
        _output_schema(given.get("response_format", {"type": "text"})),
        _field(given, "user", str),
        streams=_field(given, "stream", bool),
        includes_usage=_field(_field(given, "stream_options", dict), "include_usage", bool),
        ignored=sorted(given.keys() & IGNORED),
    )


def _field(holder: dict[str, Any], name: str, kind: type) -> Any:
    if (value := holder.get(name)) is not None and not isinstance(value, kind):
        raise invalid(name, f"This must be {_KINDS[kind]}.")
    return value or kind()


def _output_schema(response_format: Any) -> dict[str, Any] | None:
    match response_format:
        case {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"type": "object"}
        case {"type": "json_schema", "json_schema": {"schema": schema} as envelope}:
            if isinstance(schema, dict) and (purpose := _field(envelope, "description", str)):
                schema = {"description": purpose} | schema
            try:
                output_schemas.check(schema)
            except ValidationError as error:
                raise invalid("response_format", error.messages[0]) from None
            return schema
    raise invalid("response_format", "Its type must be text, json_object, or json_schema with a json_schema.schema.")
