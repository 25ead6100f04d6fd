"""Breaks real processes while work stands at each of its stages, and checks the tool server's own ledger."""

from tests.chaos.faults import DEADLINE_SECONDS, FAULTS, signal_all
from tests.chaos.rounds import Chaos

__all__ = ["DEADLINE_SECONDS", "FAULTS", "Chaos", "signal_all"]
