"""Which holds a grant answers. The gateway asks this of each call, and Replay of each record."""

import re
from enum import Enum

from apps.policies.rules import Decision

NAMED_IN_RECORD = re.compile(r"Grant \d+: (always )?allowed ")


class GrantKind(Enum):
    # An operator's "Always allow", for all of an agent's users.
    LASTING = "lasting"
    # For one user, for a while.
    PERSONAL = "personal"

    @classmethod
    def of_record(cls, policy_id: int | None, policy_text: str) -> "GrantKind | None":
        """The kind of grant that let a recorded call run, if one did."""
        if policy_id is None and (named := NAMED_IN_RECORD.match(policy_text)):
            return cls.LASTING if named[1] else cls.PERSONAL
        return None

    def answers(self, decision: Decision) -> bool:
        return decision.is_grantable and (self is GrantKind.PERSONAL or not decision.rules)
