"""Clients check a result against its tool's output schema, and would take a masked one for a failure."""

from typing import Any

from apps.masking.bank_numbers import CARDS
from apps.masking.masker import Masker

# Nothing in these is ever masked.
STEADY_FORMATS = ("date", "time", "date-time", "duration", "uuid", "ipv4", "ipv6", "int32", "int64", "float", "double")
FRAGILE = {"format", "pattern", "minLength", "maxLength", "propertyNames", "uniqueItems", "patternProperties"}
NAMED_SCHEMAS = {"properties", "$defs", "definitions", "dependentSchemas"}
SCHEMAS = {
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "allOf", "anyOf", "oneOf"),
    *("additionalProperties", "unevaluatedProperties", "then", "else"),
}


def loosened(schema: Any, masker: Masker) -> Any:
    """Without the demands that a marker may fail."""
    if isinstance(schema, list):
        return [loosened(each, masker) for each in schema]
    if not isinstance(schema, dict):
        return schema
    loose = {key: _loosened_keyword(key, value, masker) for key, value in schema.items()}
    for key in _fragile_keywords(schema, masker):
        loose.pop(key, None)
    # Choices that were told apart by a demand that has gone would now both fit.
    if loose.get("oneOf") != schema.get("oneOf") and "anyOf" not in loose:
        loose["anyOf"] = loose.pop("oneOf")
    return loose


def _loosened_keyword(key: str, value: Any, masker: Masker) -> Any:
    if key in NAMED_SCHEMAS and isinstance(value, dict):
        return {name: loosened(each, masker) for name, each in value.items()}
    if key == "type" and CARDS in masker.detectors:
        types = value if isinstance(value, list) else [value]
        return [*types, "string"] if ("integer" in types or "number" in types) and "string" not in types else value
    return loosened(value, masker) if key in SCHEMAS else value


def _fragile_keywords(schema: dict[str, Any], masker: Masker) -> set[str]:
    if schema.get("format") in STEADY_FORMATS:
        return set()
    listing = {key for key in ("enum", "const") if key in schema and masker.may_change(schema[key])}
    others = {"additionalProperties", "unevaluatedProperties"} if "patternProperties" in schema else set()
    return FRAGILE | listing | others
