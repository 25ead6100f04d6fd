"""The endpoint's own tool, which runs an approved call by its approval's id.

It is a tool because clients refuse an argument that a schema does not name. It is listed before any call is held
because most clients read the list only once.
"""

import re
from typing import Any

from apps.core.results import error_result
from apps.gateway.catalogue import OfferedTool
from apps.gateway.held_calls import RESUME_TOOL

TOOL = OfferedTool(
    wire_name=RESUME_TOOL,
    name=RESUME_TOOL,
    server_name="",
    description=(
        "Run a call that was held for a person's approval, with exactly the arguments that were approved, and get its "
        "result. The call runs only if it was approved, and only once."
    ),
    input_schema={
        "type": "object",
        "properties": {"approvalId": {"type": "integer", "description": "From the result of the call that was held."}},
        "required": ["approvalId"],
    },
    output_schema=None,
    annotations={"idempotentHint": True},
    read_only=False,
)
NOT_FOUND = error_result("Nothing ran: approvalId must be the number in the result of a held call made with this key.")


def approval_id_in(arguments: Any) -> int | None:
    match arguments:
        # Models quote numbers now and then.
        case {"approvalId": int() | str() as given} if re.fullmatch("[0-9]{1,18}", str(given)):
            return int(given)
    return None
