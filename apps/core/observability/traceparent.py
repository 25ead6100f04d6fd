"""W3C Trace Context."""

import re
import secrets

VALID = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:-.*)?")


def continue_or_start(header: str | None) -> str:
    """The caller's `traceparent` if it is valid, else that of a new trace."""
    if found := VALID.fullmatch(header or ""):
        return "-".join(["00", *found.groups()])
    return f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01"


def trace_id(traceparent: str) -> str:
    return traceparent[3:35]
