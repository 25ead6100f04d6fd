"""Notices to the apps above. Each is sent inside the transaction that begins, answers, expires or cancels a wait."""

from django.dispatch import Signal

# Sent with `session_ids` before any of their waits is touched, so that a session's lock is always taken first.
wait_closing = Signal()

# Sent with `wait` and `ending` once all is written. `ending` is None unless the wait's call will never run.
wait_closed = Signal()

# Sent with `wait`, for a kind that is announced at once.
wait_begun = Signal()
