"""A tool's `flow`: where its effect goes, who may vouch for that, and which fields of its result can be believed."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

MAX_PATHS = 100
MAX_PATH_LENGTH = 200
EVERYTHING = "*"
# What parts paths in a text box. A path that held one would be saved as two, of which one could be *.
COMMAS = ",，、"
KEYS = ("targets", "vouchedBy", "trustedFields")


class Voucher(StrEnum):
    ANY = auto()
    PERSON = auto()
    NOBODY = auto()


@dataclass(frozen=True, slots=True)
class Flow:
    # None if the labels do not say, and empty if the effect goes nowhere else.
    targets: tuple[str, ...] | None = None
    vouched_by: Voucher = Voucher.ANY
    trusted_fields: tuple[str, ...] = ()
    # The tool has changed since someone confirmed these, so they hold its calls and vouch for nothing.
    is_stale: bool = False

    @classmethod
    def of(cls, stored: dict[str, Any] | None, *, is_stale: bool = False) -> Self:
        stored = stored or {}
        targets = tuple(stored["targets"]) if "targets" in stored else None
        trusted = () if is_stale else tuple(stored.get("trustedFields", ()))
        return cls(targets, Voucher(stored.get("vouchedBy", Voucher.ANY)), trusted, is_stale)

    @property
    def checks_calls(self) -> bool:
        return self.targets is not None or self.vouched_by is not Voucher.ANY

    @property
    def is_guarded(self) -> bool:
        return self.targets is not None and not self.is_stale

    @property
    def trusts_whole(self) -> bool:
        return EVERYTHING in self.trusted_fields


def normalised(given: Any) -> dict[str, Any] | None:
    """The keys that were given, with each path once."""
    if given is None:
        return None
    if not isinstance(given, dict):
        raise ValidationError(_("Flow is an object with targets, vouchedBy and trustedFields."))
    if unknown := sorted(map(str, given.keys() - KEYS)):
        message = _("Flow has no “%(name)s”. It takes targets, vouchedBy and trustedFields.")
        raise ValidationError(message % {"name": unknown[0][:MAX_PATH_LENGTH]})
    flow = {key: given[key] for key in KEYS if given.get(key) is not None}
    if flow.get("vouchedBy", Voucher.ANY) not in tuple(Voucher):
        raise ValidationError(_("vouchedBy is any, person or nobody."))
    return {key: value if key == "vouchedBy" else _paths(key, value) for key, value in flow.items()} or None


def is_path(text: str) -> bool:
    is_plain = text.isprintable() and {"[", *COMMAS}.isdisjoint(text)
    return len(text) <= MAX_PATH_LENGTH and is_plain and "" not in text.split(".")


def _paths(key: str, given: Any) -> list[str]:
    if not (isinstance(given, list) and len(given) <= MAX_PATHS and all(isinstance(path, str) for path in given)):
        message = _("%(name)s is a list of up to %(limit)d paths, such as contacts.email.")
        raise ValidationError(message % {"name": key, "limit": MAX_PATHS})
    paths = list(dict.fromkeys(path.strip() for path in given))
    for path in paths:
        if not is_path(path):
            message = _("“%(path)s” is no path. A path is names with dots between, and needs no [] to pass a list.")
            raise ValidationError(message % {"path": path[:MAX_PATH_LENGTH]})
    return paths
