"""An approval as a person sees it, in the inbox and in the admin."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import regex
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from apps.accounts.models import User
from apps.approvals.grants import Term, terms_open_to
from apps.approvals.models import Approval, SignOff
from apps.core import jsontext
from apps.core.db.excerpts import Cut, cuts_of

TONES = {"pending": "warning", "approved": "success", "rejected": "danger"}
# Past either, a value gets a scroll bar and a note of its length, so that nothing hides below its edge.
LONG_VALUE_CHARACTERS = 800
LONG_VALUE_LINES = 12

# These take no room or reorder their neighbours, and so could make one value look like another.
INVISIBLE = regex.compile(r"(?:(?![\n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])+")


@dataclass(frozen=True, slots=True)
class Argument:
    name: SafeString
    value: SafeString
    is_text: bool
    length: int
    is_long: bool


@dataclass(frozen=True, slots=True)
class Card:
    approval: Approval
    can_always_allow: bool

    @property
    def tone(self) -> str:
        return TONES.get(self.approval.status, "neutral")

    @property
    def state(self) -> str:
        """Changes whenever the card must be drawn again."""
        approval = self.approval
        given = sum(sign_off.given_at is not None for sign_off in approval.sign_offs.all())
        return f"{approval.status}.{approval.record.status}.{given}.{approval.viewer_can_decide:d}"

    @property
    def sign_offs(self) -> list[SignOff]:
        """Left out where they say nothing new: the requester may decide, or one person has."""
        sign_offs = list(self.approval.sign_offs.all())
        if len(sign_offs) == 1 and (sign_offs[0].party == SignOff.Party.REQUESTER or not self.approval.is_pending):
            return []
        return sign_offs

    @property
    def cut(self) -> Cut | None:
        """Set when a list left the arguments out. Nobody approves what they have not been shown."""
        return cuts_of(self.approval.record).get("arguments")

    def arguments(self) -> list[Argument]:
        return [_argument(name, value) for name, value in json.loads(self.approval.record.arguments).items()]


def cards(approvals: Iterable[Approval], user: User) -> list[Card]:
    """`approvals` come from `visible_to(user)`."""
    approvals = list(approvals)
    allowable = {pk for pk, terms in terms_open_to(user, approvals).items() if Term.ALWAYS in terms}
    return [Card(approval, approval.viewer_can_decide and approval.pk in allowable) for approval in approvals]


def _argument(name: str, value: object) -> Argument:
    text = value if isinstance(value, str) else jsontext.pretty(value)
    is_long = len(text) > LONG_VALUE_CHARACTERS or text.count("\n") >= LONG_VALUE_LINES
    return Argument(_revealed(name), _revealed(text), isinstance(value, str), len(text), is_long)


def _revealed(text: str) -> SafeString:
    return mark_safe(INVISIBLE.sub(lambda found: f"<mark>{ascii(found[0])[1:-1]}</mark>", escape(text)))
