from django.dispatch import Signal

# Sent with `record_ids`, once for each record, inside the transaction that seals them.
records_sealed = Signal()

# Sent with `record_ids`, inside the transaction in which retention empties them. Whoever keeps a copy removes it.
payloads_dropped = Signal()
