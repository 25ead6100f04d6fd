"""What a `sandbox` setting comes to on this machine."""

import os
from dataclasses import dataclass

from apps.core.wordings import Reason
from apps.sandbox import means, view
from apps.sandbox.confines import Confines
from apps.sandbox.reasons import Why

LANDLOCK_GUARDS_SOCKETS = 9


@dataclass(frozen=True, slots=True)
class InForce:
    """Show each sentence with `wordings.shown`."""

    # "bubblewrap" or "Landlock". Empty if the sandbox is off, or if the machine has neither.
    means: str = ""
    enforced: tuple[Reason, ...] = ()
    not_enforced: tuple[Reason, ...] = ()
    # Why the program is not started. The two lists are then empty.
    refusal: Reason | None = None
    left_out: tuple[str, ...] = ()


def describe(confines: Confines) -> InForce:
    """A process's first call blocks while it tries the machine out, and may download bubblewrap."""
    if confines.off:
        return InForce(not_enforced=(Why.SANDBOX_IS_OFF(),))
    if not (found := means.available()):
        return InForce(refusal=Why.SANDBOX_UNAVAILABLE())
    name = "Landlock" if isinstance(found, means.Landlock) else "bubblewrap"
    if isinstance(found, means.Landlock) and confines.hosts:
        return InForce(name, refusal=Why.SANDBOX_CANNOT_LIMIT_HOSTS())

    enforced, not_enforced = [Why.SANDBOX_GUARDS_INTERLOCK], []
    if confines.narrows_files:
        enforced.append(Why.SANDBOX_NARROWS_FILES)
    else:
        not_enforced.append(Why.SANDBOX_LEAVES_FILES)
        if os.geteuid() == 0:
            not_enforced.append(Why.SANDBOX_LEAVES_ROOT)
    if confines.hosts is None:
        not_enforced.append(Why.SANDBOX_LEAVES_NETWORK)
    else:
        enforced.append(Why.SANDBOX_NARROWS_HOSTS if confines.hosts else Why.SANDBOX_HAS_NO_NETWORK)
    if isinstance(found, means.Landlock):
        not_enforced.append(Why.SANDBOX_LEAVES_METADATA)
        if found.version < LANDLOCK_GUARDS_SOCKETS:
            not_enforced.append(Why.SANDBOX_LEAVES_SOCKETS)
    return InForce(
        name, tuple(why() for why in enforced), tuple(why() for why in not_enforced), left_out=view.left_out(confines)
    )
