"""An approval as a terminal shows it."""

from typing import Any

from apps.core import jsontext
from apps.core.invisibles import escaped

PARTIES = {"requester": "the requester or an Approver", "approver": "an Approver", "group": "a member of {groupName}"}


def description(approval: dict[str, Any]) -> str:
    """The arguments are JSON, so none of them can pass for another, or for a line of ours."""
    arguments = approval["arguments"]
    lines = [
        "Approval {id} ({status}): {requesterName} asks to call {toolName} through {agentName}".format_map(approval),
        *(["The arguments are not shown to you, or no longer kept."] if arguments is None else _lines(arguments)),
        *_reasons(approval),
        *approval["rule"].split("\n"),
        *(_sign_off(sign_off, approval["comment"]) for sign_off in approval["signOffs"]),
        approval["comment"] and f"Comment: {approval['comment']}",
    ]
    return "\n".join(map(escaped, filter(None, lines)))


def _lines(arguments: dict[str, Any]) -> list[str]:
    return jsontext.pretty(arguments).split("\n")


def _reasons(approval: dict[str, Any]) -> list[str]:
    """The reason ends with a line for each of flow's objections."""
    objections = approval.get("objections") or []
    lines = [approval["reason"].rsplit("\n", len(objections))[0]]
    for each in objections:
        about = f"{each['argument']}: " if "argument" in each else ""
        source = f" See call {each['source']['callLogId']} in the call log." if "source" in each else ""
        lines.append(f"- {about}{each['text']}{source}")
    if approval["canDecide"] and any("value" in each for each in objections):
        span = "the rest of the conversation" if approval["sessionId"] else "the next 12 hours"
        lines.append(f"Approving also vouches for these targets and links for {span}.")
    return lines


def _sign_off(sign_off: dict[str, Any], closing_comment: str | None) -> str:
    party = PARTIES[sign_off["party"]].format_map(sign_off)
    given = f": approved by {sign_off['deciderName']}" if sign_off["givenAt"] else ""
    said = f" ({sign_off['comment']})" if sign_off["comment"] and sign_off["comment"] != closing_comment else ""
    return f"Needs {party}{given}{said}"
