"""Errors in OpenAI's shape."""

from typing import Any

from rest_framework.response import Response

from apps.core.errors import as_sentence
from apps.core.rest import error_replies
from apps.turns.budgets.refusals import BudgetUsedUp, PriceUnknown

OUT_OF_QUOTA = "insufficient_quota"

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


class Refusal(Exception):
    def __init__(
        self, status: int, message: str, code: str | None = None, *, param: str | None = None, **detail: Any
    ) -> None:
        super().__init__(message)
        self.status, self.code = status, code or _CODES.get(status)
        kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
        kind = OUT_OF_QUOTA if code == OUT_OF_QUOTA else kind
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": self.code, **detail}}

    @property
    def headers(self) -> dict[str, str]:
        """OpenAI's SDKs would repeat every 409, 429 and 5xx. Only a full queue or a silent database passes so soon."""
        passes = self.status in (429, 503) and self.code != OUT_OF_QUOTA
        return {"x-should-retry": "true" if passes else "false"}


def invalid(param: str | None, message: str, code: str = "invalid_value") -> Refusal:
    return Refusal(400, f"{param}: {message}" if param else message, code, param=param)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """The statuses and headers are those of the REST API."""
    if isinstance(error, Refusal):
        return Response(error.body, error.status, headers=error.headers)
    if (response := error_replies.handle_exception(error, context)) is None:
        return None
    status, code = (
        (429, OUT_OF_QUOTA) if isinstance(error, BudgetUsedUp | PriceUnknown) else (response.status_code, None)
    )
    refusal = Refusal(status, as_sentence(response.data), code)
    return Response(refusal.body, refusal.status, headers={**response.headers, **refusal.headers})
