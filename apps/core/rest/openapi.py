"""The OpenAPI schema: what drf-spectacular cannot see for itself, and a view that builds it once."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from django.urls import path
from django.utils import translation
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.views import SpectacularAPIView
from rest_framework.request import Request
from rest_framework.response import Response

ERRORS = {
    "400": "The request is not valid. Each key names a field, or is `non_field_errors` or `detail`.",
    "401": "There is no key or login, or it has expired or been revoked.",
    "403": "The caller's role does not allow this.",
    "404": "There is no such thing, or the caller may not see it.",
    "503": "The database, or a worker that is needed, does not answer just now.",
}
ERRORS_OF_WRITES = {
    "409": "The present state forbids this.",
    "413": "The body is too large.",
    "415": "The body has another media type.",
    "429": "A limit was reached. Retry-After says when to try again.",
}

# drf-spectacular loads its extensions at first use, and two threads that do so at once break each other.
_describing = threading.Lock()


def complete(result: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
    """Adds the errors that every route shares, and that request bodies take no unknown field."""
    schemas = result["components"]["schemas"]
    for name, schema in schemas.items():
        if name.endswith("Request") and "properties" in schema:
            schema["additionalProperties"] = False
    schemas["Error"] = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}
    schemas["FieldErrors"] = {"type": "object", "additionalProperties": {}}
    result["components"]["responses"] = {
        f"Error{status}": {
            "description": description,
            "content": {
                "application/json": {
                    "schema": {"$ref": f"#/components/schemas/{'FieldErrors' if status == '400' else 'Error'}"}
                }
            },
        }
        for status, description in (ERRORS | ERRORS_OF_WRITES).items()
    }
    for operations in result["paths"].values():
        for method, operation in operations.items():
            for status in ERRORS if method == "get" else ERRORS | ERRORS_OF_WRITES:
                operation["responses"].setdefault(status, {"$ref": f"#/components/responses/Error{status}"})
    return result


@cache
def schema() -> dict[str, Any]:
    with _describing, translation.override("en"):
        return SchemaGenerator().get_schema(request=None, public=True)


@cache
def query_parameters(view: Callable[..., Any]) -> dict[str, dict[str, Any]]:
    """The schema of each, by name. Describing one route takes a small part of the time for the whole API."""
    with _describing:
        paths = SchemaGenerator(patterns=[path("route", view)]).parse(None, public=True)
    parameters = paths.get("/route", {}).get("get", {}).get("parameters", [])
    return {parameter["name"]: parameter["schema"] for parameter in parameters if parameter["in"] == "query"}


class SchemaView(SpectacularAPIView):
    def _get_schema_response(self, request: Request) -> Response:
        return Response(schema())
