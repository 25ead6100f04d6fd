from django.dispatch import Signal

# Sent with `original` and `copy`, inside the transaction, so that the copy never exists without its rules.
duplicated = Signal()
# With `tool` and `new_name`, before the tool that asks an agent takes that agent's new code.
ask_renamed = Signal()
