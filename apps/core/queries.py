"""A REST route takes the query parameters that its OpenAPI description lists, and refuses all others.

A filter that was ignored would answer with every row, as if all of them matched.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from django.http import QueryDict
from django.urls import path
from drf_spectacular.generators import SchemaGenerator
from rest_framework.exceptions import ValidationError

BOOLEANS = ("true", "false", "1", "0", "")


@cache
def described_parameters(view: Callable[..., Any]) -> dict[str, dict[str, Any]]:
    """The schema of each, by name. Describing one route takes a small part of the time for the whole API."""
    paths = SchemaGenerator(patterns=[path("route", view)]).parse(None, public=True)
    parameters = paths.get("/route", {}).get("get", {}).get("parameters", [])
    return {parameter["name"]: parameter["schema"] for parameter in parameters if parameter["in"] == "query"}


def check_query(query: QueryDict, view: Callable[..., Any]) -> None:
    known, errors = described_parameters(view), {}
    for name, values in query.lists():
        if name not in known:
            takes = ", ".join(sorted(known)) or "none"
            errors[name] = [f"There is no such filter or parameter. This route takes: {takes}."]
        elif len(values) > 1 and known[name].get("type") != "array":
            errors[name] = ["Give this only once."]
        # django-filter reads any other word as no filter at all.
        elif known[name].get("type") == "boolean" and values[0].lower() not in BOOLEANS:
            errors[name] = ["Choose true or false."]
    if errors:
        raise ValidationError(errors)
