"""The copy of a tool's input schema that a model gets. Calls are always validated against the original.

Model APIs accept less than JSON Schema allows: the root must be a plain object, arrays need `items`, keywords must
be well-formed 2020-12, and several servers ignore or reject `$ref`. The copy only ever loosens the original.
"""

import json
import re
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

MAX_DEPTH = 24
# References stop being expanded after this many subschemas, so a few that nest cannot multiply without end.
MAX_NODES = 2000
MAX_DECLARED_COUNT = 40
# Schema generators bound every integer by its machine type, which tells a model nothing and overflows llama.cpp.
MAX_DECLARED_BOUND = 2**53 - 1

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_PARAMETER_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def for_model(schema: Schema) -> Schema:
    """The copy is shared, because every request carries every tool: do not change it."""
    return from_text(json.dumps(schema))


@lru_cache(maxsize=4096)
def from_text(text: str) -> Schema:
    """`for_model`, of a schema that is JSON text already."""
    schema = json.loads(text)
    root = _merge_alternatives(_Copier(schema).copy(schema, ("#",), 0))
    properties = root.get("properties", {})
    copy = {
        "type": "object",
        "properties": {name: value for name, value in properties.items() if _PARAMETER_NAME.fullmatch(name)},
    }
    notes = [root["description"]] if "description" in root else []
    required = root.get("required", [])
    if listed := [name for name in required if name in copy["properties"]]:
        copy["required"] = listed
    # Anthropic refuses to declare a name such as "$filter" or "page[size]", but lets the model send it.
    if odd := [name for name in properties if name not in copy["properties"]]:
        notes += [_describe_parameter(name, properties[name], name in required) for name in odd]
    elif "additionalProperties" in root:
        copy["additionalProperties"] = root["additionalProperties"]
    if notes:
        copy["description"] = "\n".join(notes)
    return copy


class _Copier:
    def __init__(self, document: Schema) -> None:
        self.document = document
        self.nodes = 0

    def copy(self, node: Any, expanding: tuple[str, ...], depth: int) -> Schema:
        if not isinstance(node, dict) or depth > MAX_DEPTH:
            return {}
        self.nodes += 1

        def child(value: Any) -> Schema:
            return self.copy(value, expanding, depth + 1)

        copy = _plain_keywords(node)
        if isinstance(node.get("properties"), dict):
            copy["properties"] = {name: child(value) for name, value in node["properties"].items()}
        extra = node.get("additionalProperties")
        if isinstance(extra, bool | dict) and "patternProperties" not in node:
            copy["additionalProperties"] = extra if isinstance(extra, bool) else child(extra)
        # "oneOf" becomes "anyOf": loosened branches may overlap.
        for keyword, name in (("oneOf", "anyOf"), ("anyOf", "anyOf"), ("allOf", "allOf")):
            if isinstance(node.get(keyword), list) and node[keyword]:
                copy[name] = [child(branch) for branch in node[keyword]]
        positions = node.get("prefixItems", node.get("items"))
        if isinstance(positions, list) and positions:
            copy |= {"prefixItems": [child(item) for item in positions], "items": {}}
        elif "items" in node:
            copy["items"] = child(node["items"])
        if isinstance(node.get("$ref"), str):
            copy = _both(copy, self._expand(node["$ref"], expanding, depth))
        if copy.get("type") == "array" or (isinstance(copy.get("type"), list) and "array" in copy["type"]):
            copy.setdefault("items", {})
        return copy

    def _expand(self, reference: str, expanding: tuple[str, ...], depth: int) -> Schema:
        target = self._resolve(reference)
        if reference not in expanding and self.nodes < MAX_NODES:
            return self.copy(target, (*expanding, reference), depth + 1)
        outline = self.copy({"type": target.get("type")}, expanding, depth)
        if reference in expanding:
            outline["description"] = "Recursive: has the same shape as the structure that contains it."
        return outline

    def _resolve(self, reference: str) -> Schema:
        """Only pointers into the schema itself are followed. Anything else stands for any value."""
        if reference != "#" and not reference.startswith("#/"):
            return {}
        target: Any = self.document
        for step in unquote(reference).split("/")[1:]:
            if isinstance(target, list):
                target = {str(position): item for position, item in enumerate(target)}
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
        return target if isinstance(target, dict) else {}


def _plain_keywords(node: Schema) -> Schema:
    """The well-formed keywords that hold no subschema."""
    copy: Schema = {}
    declared = node.get("type")
    if declared in _TYPES:
        copy["type"] = declared
    elif isinstance(declared, list) and declared and all(name in _TYPES for name in declared):
        copy["type"] = list(dict.fromkeys(declared))
    for name, value in node.items():
        if (
            (name in ("description", "format") and isinstance(value, str))
            or (name in _BOUNDS and type(value) in (int, float) and abs(value) < MAX_DECLARED_BOUND)
            or (name in _COUNTS and type(value) is int and value >= 0)
            or (name in ("enum", "examples") and isinstance(value, list) and value)
            or (name == "uniqueItems" and isinstance(value, bool))
            or name in ("const", "default")
        ):
            copy[name] = value
    # llama.cpp compiles a schema to a grammar, and fails the request on most patterns and on long repetitions.
    told = {name: copy.pop(name) for name in _COUNTS if copy.get(name, 0) > MAX_DECLARED_COUNT}
    if isinstance(node.get("pattern"), str):
        told["pattern"] = node["pattern"]
    if told:
        notes = (f"({name}: {value})" for name, value in told.items())
        copy["description"] = " ".join([copy.get("description", ""), *notes]).strip()
    if isinstance(node.get("required"), list):
        copy["required"] = list(dict.fromkeys(name for name in node["required"] if isinstance(name, str)))
    return copy


def _both(first: Schema, second: Schema) -> Schema:
    """What two schemas ask together. Where they share a keyword, the first wins."""
    merged = second | first
    if "properties" in first and "properties" in second:
        merged["properties"] = second["properties"] | first["properties"]
    if "required" in first and "required" in second:
        merged["required"] = list(dict.fromkeys(second["required"] + first["required"]))
    return merged


def _merge_alternatives(root: Schema) -> Schema:
    """One object that offers the parameters of every branch."""
    for branch in root.pop("allOf", []):
        root = _both(root, _merge_alternatives(branch))
    branches = [_merge_alternatives(branch) for branch in root.pop("anyOf", [])]
    if not branches:
        return root
    choices: dict[str, list[Schema]] = {}
    for branch in branches:
        for name, value in branch.get("properties", {}).items():
            if value not in choices.setdefault(name, []):
                choices[name].append(value)
    required = [branch.get("required", []) for branch in branches]
    shared = {
        "properties": {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in choices.items()},
        "required": [name for name in required[0] if all(name in names for names in required)],
    }
    root = _both(root, shared)
    if all(required) and any(names != required[0] for names in required):
        sets = "; or ".join(", ".join(names) for names in required)
        root["description"] = f"{root.get('description', '')}\nGive one of these sets of parameters: {sets}.".strip()
    return root


def _describe_parameter(name: str, schema: Schema, required: bool) -> str:
    need = "required" if required else "optional"
    return f'Also takes "{name}" ({schema.get("type", "any type")}, {need}). {schema.get("description", "")}'.strip()
