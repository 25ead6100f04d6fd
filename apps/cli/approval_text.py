"""An approval as a terminal shows it."""

from typing import Any

from apps.cli.terminal import escaped
from apps.core import jsontext

PARTIES = {"requester": "the requester or an Approver", "approver": "an Approver", "group": "a member of {groupName}"}


def description(approval: dict[str, Any]) -> str:
    """The arguments are JSON, so none of them can pass for another, or for a line of ours."""
    arguments = approval["arguments"]
    lines = [
        "Approval {id} ({status}): {requesterName} asks to call {toolName} through {agentName}".format_map(approval),
        *(["The arguments are not shown to you, or no longer kept."] if arguments is None else _lines(arguments)),
        approval["reason"],
        *approval["rule"].split("\n"),
        *(_sign_off(sign_off, approval["comment"]) for sign_off in approval["signOffs"]),
        approval["comment"] and f"Comment: {approval['comment']}",
    ]
    return "\n".join(map(escaped, filter(None, lines)))


def _lines(arguments: dict[str, Any]) -> list[str]:
    return jsontext.pretty(arguments).split("\n")


def _sign_off(sign_off: dict[str, Any], closing_comment: str | None) -> str:
    party = PARTIES[sign_off["party"]].format_map(sign_off)
    given = f": approved by {sign_off['deciderName']}" if sign_off["givenAt"] else ""
    said = f" ({sign_off['comment']})" if sign_off["comment"] and sign_off["comment"] != closing_comment else ""
    return f"Needs {party}{given}{said}"
