"""What each version of the seal covers. Sealed rows are checked against these for ever, so never change one.

To seal a new column of the call log, give it a database default and add a version.
"""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Format:
    entry_columns: tuple[str, ...]
    record_columns: tuple[str, ...]
    # Columns that came later, with the defaults that a record sealed without them must keep. JSON is read as text.
    defaults: dict[str, object] = field(default_factory=dict)


def _with_columns(formats: dict[int, Format], **defaults: object) -> dict[int, Format]:
    """Adds a version that seals these columns too."""
    last = formats[max(formats)]
    earlier = {version: replace(each, defaults=each.defaults | defaults) for version, each in formats.items()}
    # The version is sealed, so that no entry can be passed off as an older one.
    latest = Format((*FIRST.entry_columns, "version"), (*last.record_columns, *defaults))
    return earlier | {max(formats) + 1: latest}


FIRST = Format(
    entry_columns=(
        *("sequence", "kind", "created_at", "record_id", "author_id", "author_name"),
        *("outcome", "text", "record_digest", "payload_digest"),
    ),
    record_columns=(
        *("id", "call_id", "created_at", "status", "caller_id", "caller_name", "caller_groups", "key_id"),
        *("agent_id", "agent_code", "session_id", "turn_id", "trace_id", "server_id", "server_code"),
        *("tool_id", "tool_name", "tool_hash", "read_only", "effect", "policy_id", "policy_text"),
        *("approval_id", "approver_id", "approver_name", "reason", "deadline", "finished_at", "duration_ms"),
    ),
)
FORMATS = _with_columns({1: FIRST}, kind="tool", reason_parts="[]")
FORMATS = _with_columns(FORMATS, client="", client_address="")
FORMATS = _with_columns(FORMATS, parent_call_id=None)

VERSION = max(FORMATS)
CURRENT = FORMATS[VERSION]
