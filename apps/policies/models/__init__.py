from apps.policies.models.ledger import Charge, Ledger
from apps.policies.models.policy import MAX_APPROVALS, Policy

__all__ = ["MAX_APPROVALS", "Charge", "Ledger", "Policy"]
