import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

from apps.core.observability import traceparent, tracing

WEBHOOK_SECRET_PREFIX = "ilw_"
WEBHOOK_SECRET = re.compile(rf"{WEBHOOK_SECRET_PREFIX}[\w-]+")

_activity = logging.getLogger("apps.activity")


def activity(event: str, fields: dict[str, Any]) -> None:
    """One line for each finished call and turn. The fields must hold no payload."""
    _activity.info(event, extra={"fields": fields})


class WithoutWebhookSecrets(logging.Filter):
    """Django and Daphne name the path of a request that fails, and an automation's holds its secret."""

    def filter(self, record: logging.LogRecord) -> bool:
        if isinstance(record.args, tuple):
            record.args = tuple(map(_without_secrets, record.args))
        return True


def _without_secrets(value: object) -> object:
    hidden, count = WEBHOOK_SECRET.subn(f"{WEBHOOK_SECRET_PREFIX}…", str(value))
    return hidden if count else value


class JSONFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "pid": record.process,
            **getattr(record, "fields", {}),
        }
        # Django logs a failed request after the middleware that traced it has returned.
        if header := tracing.current.get() or getattr(getattr(record, "request", None), "traceparent", None):
            line["trace_id"] = traceparent.trace_id(header)
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)
