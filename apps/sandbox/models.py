from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.core.models import errors_of
from apps.sandbox import setting
from apps.sandbox.confines import Confines
from apps.sandbox.guests import Kind
from apps.sandbox.hosts import HostList, HostPattern


@dataclass(frozen=True, slots=True)
class RefusedHost:
    # With its port, as an entry of `hosts` would name it.
    host: str
    at: datetime


class Sandboxed(models.Model):
    """A row that names a program to run in a sandbox."""

    guest_kind: ClassVar[Kind]

    sandbox = models.JSONField(_("sandbox"), default=dict, db_default={}, blank=True)
    # Pairs of a host and a time, the newest first. Observed, so it stays out of the history.
    refusals = models.JSONField(default=list, db_default=[], editable=False)

    class Meta:
        abstract = True

    @property
    def runs_a_program(self) -> bool:
        return True

    @property
    def confines(self) -> Confines:
        return Confines.of(self.sandbox)

    @property
    def refused_hosts(self) -> list[RefusedHost]:
        """Those that today's setting would refuse again."""
        confines = self.confines
        if not self.refusals or confines.off or confines.hosts is None:
            return []
        allowed = HostList(confines.hosts)

        def is_allowed(entry: str) -> bool:
            asked = HostPattern.of(entry)
            return not asked or bool(allowed.matching(asked.host, asked.port or 0))

        return [RefusedHost(host, datetime.fromisoformat(at)) for host, at in self.refusals if not is_allowed(host)]

    def clean_sandbox(self) -> None:
        with errors_of("sandbox"):
            self.sandbox = setting.normalised(self.sandbox)
