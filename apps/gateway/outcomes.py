"""How a call ends, and what its caller is told."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from apps.audit.models import CallRecord
from apps.core import jsontext
from apps.gateway.context import Outcome
from apps.gateway.models import approval_url

Status = CallRecord.Status

UNFINISHED = (Status.PENDING_APPROVAL, Status.STARTED)
MAX_RESULT_LENGTH = 16 * 1024 * 1024
# The columns of a record that `outcome_of` reads.
COLUMNS = ("id", "call_id", "status", "result", "approval_id", "effect", "reason", "duration_ms", "server_id")

SIGN_IN_FIRST = "The user must sign in to this tool's server first."
UNKNOWN_ADVICE = "It may or may not have had its effect. Do not repeat it: check what happened, or ask the user to."


@dataclass(frozen=True, slots=True)
class Ending:
    status: str
    reason: str
    result: dict[str, Any]
    sign_in_url: str | None = None

    @classmethod
    def error(cls, status: str, reason: str, detail: str = "") -> "Ending":
        return cls(status, jsontext.storable(reason), error_result(f"{reason} {detail}".strip()))

    @classmethod
    def interrupted(cls, reason: str, detail: str = "", *, harmless: bool, status: str = Status.CANCELLED) -> "Ending":
        """A call that was cut short is `unknown`, unless it was never sent or its tool is read-only."""
        if harmless:
            return cls.error(status, reason, detail)
        return cls.error(Status.UNKNOWN, reason, f"{detail} {UNKNOWN_ADVICE}".strip())

    def columns(self) -> dict[str, Any]:
        text = jsontext.dumps(self.result)
        if len(text) > MAX_RESULT_LENGTH:
            kept = f"{text[: MAX_RESULT_LENGTH // 2]}\n[The record keeps only the start of {len(text):,} characters.]"
            text = jsontext.dumps(error_result(kept) | {"isError": self.status != Status.SUCCEEDED})
        return {"status": str(self.status), "reason": self.reason, "result": text}


def error_result(text: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "isError": True}


def outcome_of(record: Mapping[str, Any], result: dict[str, Any] | None = None, **more: Any) -> Outcome:
    """`result` saves reading the record's own copy back."""
    return Outcome(
        status=record["status"],
        result=result or _result_of(record),
        record_id=record["id"],
        call_id=record["call_id"],
        approval_id=record["approval_id"],
        effect=record["effect"],
        reason=record["reason"],
        duration_ms=record["duration_ms"],
        server_id=record["server_id"],
        **more,
    )


def sign_in_needed(url: str) -> Ending:
    told = error_result(f"{SIGN_IN_FIRST} Connect at {url} and then call again.")
    return Ending(Status.FAILED, SIGN_IN_FIRST, told, url)


def _result_of(record: Mapping[str, Any]) -> dict[str, Any]:
    if record["status"] == Status.PENDING_APPROVAL:
        return error_result(
            f"This call has not run: it needs a person's approval at {approval_url(record['approval_id'])} . "
            "Once it is approved, make the same call again with the same arguments, and it will run once."
        )
    if record["status"] == Status.STARTED:
        return error_result(f"This call was started earlier and has not reported back. {UNKNOWN_ADVICE}")
    if not record["result"]:
        return error_result("The result is no longer kept.") | {"isError": record["status"] != Status.SUCCEEDED}
    result: dict[str, Any] = json.loads(record["result"])
    return result
