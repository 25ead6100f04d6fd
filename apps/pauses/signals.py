from django.dispatch import Signal

# Sent with `pause`, inside the transaction that makes it. Whoever runs work that it covers stops that work.
paused = Signal()
