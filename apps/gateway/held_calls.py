"""Finds a call by its approval's id, for an outside caller who would not repeat its arguments exactly."""

from uuid import UUID

from msgspec import Struct

from apps.gateway import database
from apps.gateway.context import CallContext

# What the MCP endpoint offers for this. The wire name of a server's tool has two underscores in a row.
RESUME_TOOL = "interlock_resume"

# Another key of the same user may be in other hands, and a turn resumes its own calls.
FIND = """
SELECT r.call_id, r.fingerprint, coalesce(tool.wire_name, r.tool_name) AS wire_name, a.workspace_id,
    octet_length(r.arguments) AS size
FROM gateway_approval a JOIN audit_callrecord r ON r.id = a.record_id LEFT JOIN servers_tool tool ON tool.id = r.tool_id
WHERE a.id = %(id)s AND (r.caller_id = %(user_id)s AND r.agent_id = %(agent_id)s
    AND r.key_id IS NOT DISTINCT FROM %(key_id)s AND r.turn_id IS NULL) IS TRUE"""


class HeldCall(Struct):
    call_id: UUID
    fingerprint: str
    wire_name: str
    workspace_id: int | None
    # Of its arguments, in bytes.
    size: int


async def find(context: CallContext, approval_id: int) -> HeldCall | None:
    caller = {"user_id": context.user_id, "agent_id": context.agent_id, "key_id": context.key_id}
    row = await database.fetch(FIND, {"id": approval_id, **caller})
    return HeldCall(**row) if row else None
