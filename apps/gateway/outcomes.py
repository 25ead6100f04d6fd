"""What a caller is told of a record."""

import json
from collections.abc import Mapping
from typing import Any

from apps.approvals.models import approval_url
from apps.audit.endings import UNKNOWN_ADVICE, Ending, Status
from apps.core.results import error_result
from apps.gateway.context import Outcome

UNFINISHED = (Status.PENDING_APPROVAL, Status.STARTED)
# The columns of a record that `outcome_of` reads.
COLUMNS = ("id", "call_id", "status", "result", "approval_id", "effect", "reason", "duration_ms", "server_id")

SIGN_IN_FIRST = "The user must sign in to this tool's server first."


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
        waits_for="approval" if record["status"] == Status.PENDING_APPROVAL else None,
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
