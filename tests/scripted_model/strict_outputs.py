"""What the vendors document of the schemas that their structured outputs take. Each check returns the schema."""

import re

from tests.scripted_model.received import only_fields, require

NOWHERE = "oneOf not if then else dependentRequired dependentSchemas patternProperties prefixItems"
NOT_AT_ANTHROPIC = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems"


def of_anthropic(answer):
    only_fields(answer, "type schema", "output_config.format")
    require(answer["type"] == "json_schema", "output_config.format.type: Input should be 'json_schema'")
    where = "output_config.format.schema"
    for node, is_recursive in _parts(answer["schema"], answer["schema"]):
        _check(node, f"{NOWHERE} {NOT_AT_ANTHROPIC}", where)
        require(not is_recursive, f"{where}: recursive schemas are not supported")
        require(node.get("minItems", 0) <= 1, f"{where}: minItems other than 0 or 1 is not supported")
        require("anyOf" not in node or "type" not in node, f"{where}: anyOf cannot stand beside type")
    return answer["schema"]


def of_openai(type, name, schema, strict):
    where = f"Invalid schema for response_format '{name}'"
    require(type == "json_schema" and strict is True and re.fullmatch(r"[\w-]{1,64}", name), f"{where}: its envelope")
    require(schema.get("type") == "object" and "anyOf" not in schema, f"{where}: the root must be an object")
    for node, _ in _parts(schema, schema):
        _check(node, f"{NOWHERE} allOf", where)
        require(set(node.get("required", ())) == set(node.get("properties", ())), f"{where}: all must be required")
        require(node.get("type") != "array" or "items" in node, f"{where}: array schema missing items")
    return schema


def _check(node, refused, where):
    require(not (found := node.keys() & set(refused.split())), f"{where}: {sorted(found)} is not supported")
    require(node.keys() & {"type", "anyOf", "$ref"}, f"{where}: schema must have a 'type' key")
    is_closed = node.get("additionalProperties") is False
    require(node.get("type") != "object" or is_closed, f"{where}: 'additionalProperties' must be false")


def _parts(node, root, followed=()):
    """Each subschema, and whether it refers to one that it lies in."""
    reference = node.get("$ref")
    yield node, reference in followed
    if reference and reference not in followed:
        target = root if reference == "#" else root["$defs"][reference.removeprefix("#/$defs/")]
        yield from _parts(target, root, (*followed, reference))
    for held in [*node.get("properties", {}).values(), *node.get("anyOf", ()), *filter(None, [node.get("items")])]:
        yield from _parts(held, root, followed)
