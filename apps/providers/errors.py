"""Failures of a model request, as sentences that say what to do."""

import email.utils
import math
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

from apps.providers.reasons import Why

# Mid-stream errors arrive under HTTP 200 and name their kind instead.
_STATUS_BY_KIND = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
_NEVER_PASSES = re.compile(r"image|policy|residency")
_CONTEXT_EXCEEDED = re.compile(
    r"context[ _](length|window|size|limit)|prompt is too long|too many (tokens|images)|too much media", re.IGNORECASE
)
_OUT_OF_CREDIT = re.compile(r"insufficient[ _](quota|balance)|credit balance", re.IGNORECASE)
_DETAIL_LIMIT = 400


# How far a request gets, in order. A connection test reports each.
Stage = Literal["network", "auth", "model"]


class ProviderError(Exception):
    def __init__(
        self,
        message: str,
        retryable: bool = False,
        retry_after: float | None = None,
        context_exceeded: bool = False,
        stage: Stage = "model",
    ) -> None:
        super().__init__(message)
        self.message = message
        self.retryable = retryable
        self.retry_after = retry_after
        self.context_exceeded = context_exceeded
        self.stage = stage


class StreamFailed(Exception):
    """The provider sent an error event. The client, which knows the key to redact, makes it a ProviderError."""

    def __init__(self, body: Any) -> None:
        self.body = body


def cut_stream() -> ProviderError:
    return ProviderError(Why.REPLY_BROKE_OFF(), retryable=True)


def explain(status: int | None, body: Any, headers: Mapping[str, str], secret: str) -> ProviderError:
    """The error for an HTTP failure, or with no `status` for an error event in a stream."""
    # Gemini wraps its error in a list.
    body = body[0] if body and isinstance(body, list) else body
    error = body.get("error", body) if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {"message": error}
    kinds = [str(fields[name]) for name in ("code", "type") if fields.get(name)]
    said = str(fields.get("message") or fields.get("detail") or "")
    status = status or _status_of(kinds)
    evidence = " ".join([*kinds, said])

    too_long = status == 413 or (status != 429 and bool(_CONTEXT_EXCEEDED.search(evidence)))
    if too_long:
        status = 413
    elif _OUT_OF_CREDIT.search(evidence):
        status = 402
    message = _advice(status)
    if detail := _quotable(said, secret):
        message = Why.PROVIDER_SAID(advice=message, detail=detail)
    retryable = status in (408, 409, 429) or status >= 500
    retry_after = _retry_after(headers) if retryable else None
    return ProviderError(message, retryable, retry_after, too_long, "auth" if status in (401, 403) else "model")


def redact(text: str, secret: str) -> str:
    if secret:
        text = text.replace(secret, "[redacted]")
    # Providers also echo keys partly masked.
    return re.sub(r"\bsk-[\w*.-]{6,}", "[redacted]", text)


def _status_of(kinds: list[str]) -> int:
    for kind in kinds:
        if re.fullmatch(r"[45][0-9][0-9]", kind):
            return int(kind)
        if kind in _STATUS_BY_KIND:
            return _STATUS_BY_KIND[kind]
        if _NEVER_PASSES.search(kind):
            return 400
    return 500


def _advice(status: int) -> str:
    match status:
        case 401:
            return Why.PROVIDER_REFUSED_KEY()
        case 402:
            return Why.PROVIDER_OUT_OF_CREDIT()
        case 403:
            return Why.PROVIDER_FORBIDS_MODEL()
        case 404 | 405:
            return Why.PROVIDER_LACKS_MODEL()
        case 413:
            return Why.CONTEXT_TOO_LONG()
        case 429:
            return Why.PROVIDER_RATE_LIMIT()
        case _ if status < 400:
            return Why.PROVIDER_REDIRECTS()
        case _ if status in (408, 409) or status >= 500:
            return Why.PROVIDER_FAILING()
    return Why.PROVIDER_REJECTED()


def _quotable(said: str, secret: str) -> str:
    """An error page from a proxy is no use to a reader. Redaction comes first, so no cut leaves half a key."""
    if said.lstrip().startswith("<"):
        return ""
    words = " ".join(redact(said, secret).replace("\0", " ").split()).encode(errors="replace").decode()
    return words if len(words) <= _DETAIL_LIMIT else words[:_DETAIL_LIMIT] + "…"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        date = email.utils.parsedate_tz(value)
        seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
    return max(seconds, 0) if math.isfinite(seconds) else None
