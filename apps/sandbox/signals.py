from django.dispatch import Signal

# A program asked for a host that its `hosts` do not name. The sender is its `Guest`, and the arguments are `host` and
# `port`. The host is a well-formed name in lower-case ASCII, or an address without brackets. Receivers run on a thread
# that may use the ORM, outside any transaction. One run of a program reports each pair once, and 50 pairs at most.
host_refused = Signal()
