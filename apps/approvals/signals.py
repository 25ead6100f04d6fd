"""Notices to the apps above. Both are sent inside the transaction that approves, rejects, expires or cancels."""

from django.dispatch import Signal

# Sent with `session_id` before any approval is touched, so that a session's lock is always taken first.
approval_closing = Signal()

# Sent with `approval` once it and its record are written.
approval_closed = Signal()
