from django.dispatch import Signal

# With `call`, an ask whose record has started. Its sub-agent's turn must then exist, however often this is sent.
# The receiver raises `subagents.NotBegun` if there can be none.
subagent_asked = Signal()
