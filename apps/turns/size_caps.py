"""How many bytes one user may add to their sessions in an hour. They are stored before any call is judged."""

from django.utils.translation import gettext as _

from apps.core import loop
from apps.core.counters import HourlyCap
from apps.core.errors import Overloaded

# Anything shorter takes less room than the rows around it.
FREE_BYTES = 1000

MESSAGES = HourlyCap("message", 64 << 20)
# Less, because a call's arguments are kept in more messages and events.
DIRECT_CALLS = HourlyCap("direct-call", 16 << 20)
FORKS = HourlyCap("fork", 256 << 20)


def spend(cap: HourlyCap, user_id: int, size: int) -> None:
    """Raises Overloaded past the cap. What is larger than all of it, such as a long session's fork, takes it all."""
    if size > FREE_BYTES and (wait := loop.run(cap.spend(user_id, min(size, cap.per_hour)))) is not None:
        sentences = {
            MESSAGES.name: _("You may send %(limit)d MiB of long messages an hour. Try again in %(wait)d s."),
            DIRECT_CALLS.name: _("You may send %(limit)d MiB of long arguments an hour. Try again in %(wait)d s."),
            FORKS.name: _("Your forks may copy %(limit)d MiB an hour. Try again in %(wait)d s."),
        }
        raise Overloaded(sentences[cap.name] % {"limit": cap.per_hour >> 20, "wait": wait}, retry_after=wait)
