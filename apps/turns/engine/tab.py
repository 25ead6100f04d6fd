from apps.providers.charges import Charge


class Tab:
    """A run's charges that are not known to be stored. They go with its next write, so they cost no statement."""

    def __init__(self) -> None:
        self.charges: list[Charge] = []
        # How many of them went with a write that has not been confirmed.
        self._sent = 0

    def add(self, charge: Charge) -> None:
        self.charges.append(charge)

    def send(self, *, last_write_landed: bool) -> list[Charge]:
        """A write may have been stored although its answer was lost, and its charges must not count twice."""
        if last_write_landed:
            self.confirm()
        sent = self.charges[:]
        self._sent = len(sent)
        return sent

    def confirm(self) -> None:
        del self.charges[: self._sent]
        self._sent = 0
