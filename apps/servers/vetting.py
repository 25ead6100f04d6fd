"""Sorts a server's list into usable definitions and, with the reason, those that are not."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from jsonschema import Draft202012Validator, validators
from mcp.shared.inbound import find_invalid_x_mcp_header
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from apps.core import jsontext
from apps.core.wordings import reason_of, stored_form
from apps.servers.definitions import Definition
from apps.servers.reasons import Why

MAX_NAME_LENGTH = 255
MAX_QUOTED = 200
MAX_DEFINITION_BYTES = 512 * 1024
# Real servers get these wrong, and no call depends on them.
HARMLESS_KEYWORDS = {"title", "description", "examples", "default", "deprecated", "format", "$comment", "$id"}


class Unusable(Exception):
    pass


@dataclass
class Listing:
    definitions: dict[str, Definition] = field(default_factory=dict)
    unusable: list[dict[str, Any]] = field(default_factory=list)


def vet(tools: list[Any], *, known_hashes: Container[str]) -> Listing:
    """Checking a schema is slow, so those with a known hash are spared."""
    listing = Listing()
    for position, tool in enumerate(tools, 1):
        name = tool.get("name") if isinstance(tool, dict) else None
        try:
            if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH or jsontext.storable(name) != name:
                name = f"#{position}"
                raise Unusable(Why.LISTED_WITHOUT_NAME(count=MAX_NAME_LENGTH))
            definition = _definition(tool)
            if definition.hash not in known_hashes:
                _check_schema(definition.input_schema)
            if listing.definitions.setdefault(name, definition) != definition:
                raise Unusable(Why.LISTED_TWICE())
        except Exception as error:
            # The schema libraries raise whatever an odd schema trips over, and one tool must not stop the rest.
            reason, parts = stored_form(
                reason_of(error) if isinstance(error, Unusable) else Why.LISTED_SCHEMA_UNREADABLE()
            )
            listing.unusable.append({"name": str(name), "reason": reason, "parts": parts})
    return listing


def _quoted(value: object) -> str:
    return str(value)[:MAX_QUOTED]


def _definition(tool: dict[str, Any]) -> Definition:
    schema = tool.get("inputSchema")
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise Unusable(Why.LISTED_SCHEMA_NO_OBJECT())
    try:
        jsontext.check_depth(tool)
        size = len(jsontext.dumps({key: value for key, value in tool.items() if key != "icons"}).encode())
    except ValueError as error:
        raise Unusable(Why.LISTED_UNSTORABLE(reason=_quoted(error))) from None
    if size > MAX_DEFINITION_BYTES:
        raise Unusable(Why.LISTED_TOO_LARGE(size=MAX_DEFINITION_BYTES >> 10))
    description, output, hints = tool.get("description"), tool.get("outputSchema"), tool.get("annotations")
    return Definition(
        description=jsontext.storable(description) if isinstance(description, str) else "",
        input_schema=schema,
        output_schema=output if isinstance(output, dict) else None,
        annotations=_hints(hints) if isinstance(hints, dict) else {},
    )


def _hints(annotations: dict[str, Any]) -> dict[str, Any]:
    """They are passed on to other MCP clients, which refuse a whole list over one of the wrong type."""
    return {
        key: value
        for key, value in annotations.items()
        if isinstance(value, bool if key.endswith("Hint") else str if key == "title" else object)
    }


def _check_schema(schema: dict[str, Any]) -> None:
    dialect = validators.validator_for(schema, default=Draft202012Validator)
    for error in dialect(dialect.META_SCHEMA).iter_errors(schema):
        if error.validator != "uniqueItems" and not (error.path and error.path[-1] in HARMLESS_KEYWORDS):
            raise Unusable(Why.LISTED_SCHEMA_MALFORMED(place=_quoted(error.json_path)))
    if reason := find_invalid_x_mcp_header(schema):
        raise Unusable(Why.LISTED_HEADER_MISUSED(reason=_quoted(reason)))
    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    _follow_references(root, Registry().resolver_with_root(root))


def _follow_references(resource: Resource[Any], resolver: Any) -> None:
    if isinstance(resource.contents, dict) and (reference := resource.contents.get("$ref")) is not None:
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise Unusable(Why.LISTED_SCHEMA_REFERS_OUT(reference=_quoted(reference))) from None
    for part in resource.subresources():
        _follow_references(part, resolver.in_subresource(part))
