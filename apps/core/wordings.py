"""Sentences that are stored before anyone reads them. What is kept is a code and its values, put into words when shown.

Each app lists its own in `reasons.py`, as a class of `Wordings`. A code that has been stored must never be renamed.
"""

from collections.abc import Iterable
from enum import Enum
from functools import cache
from typing import Any, Self

from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext

from apps.core.jsontext import storable

# One of Interlock's sentences, as {"code": …, and its values}, or somebody's own words, as {"text": …}.
# A value that is itself a `Reason` is a list of parts.
Part = dict[str, Any]


class Reason(str):
    """The English text, which models and programs read. `parts` is what `in_words` needs to say it in any language."""

    parts: list[Part]

    def __new__(cls, text: str = "", parts: Iterable[Part] = ()) -> Self:
        reason = super().__new__(cls, text)
        reason.parts = list(parts) or parts_of(text)
        return reason

    @classmethod
    def join(cls, *sentences: str) -> "Reason":  # type: ignore[override]
        return cls(" ".join(filter(None, sentences)), [part for each in sentences for part in parts_of(each)])


class Wordings(Enum):
    """Members are English sentences in `gettext_noop`, with `%(name)s` for values. A member's code is its name."""

    def __call__(self, **values: str | int) -> Reason:
        kept = {name: value.parts if isinstance(value, Reason) else value for name, value in values.items()}
        return Reason(self.value % values, [{"code": self.code, **kept}])

    @property
    def code(self) -> str:
        return self.name.lower()


def parts_of(text: str) -> list[Part]:
    return text.parts if isinstance(text, Reason) else [{"text": str(text)}] if text else []


def reason_of(error: Exception) -> str:
    """Its message. `str(error)` would lose the parts."""
    return error.args[0] if error.args and isinstance(error.args[0], Reason) else str(error)


def stored_form(text: str) -> tuple[str, list[Part]]:
    """The English and its parts, without the characters that PostgreSQL refuses."""
    return storable(text), _storable(parts_of(text))


def _storable(value: Any) -> Any:
    if isinstance(value, list):
        return [{name: _storable(each) for name, each in part.items()} for part in value]
    return storable(value) if isinstance(value, str) else value


def shown(text: str, parts: Iterable[Part] | None = None) -> str:
    """A `Reason`, or a stored text and its parts, in the active language. Without usable parts, the text as it is."""
    try:
        return in_words(parts or parts_of(text))
    except (LookupError, TypeError, AttributeError):
        # A record that was tampered with must still open.
        return text


def in_words(parts: Iterable[Part]) -> str:
    """In the active language."""
    return " ".join(map(_sentence, parts))


def _sentence(part: Part) -> str:
    values = {name: in_words(value) if isinstance(value, list) else value for name, value in part.items()}
    return gettext(by_code()[part["code"]]) % values if "code" in part else str(part["text"])


@cache
def by_code() -> dict[str, str]:
    autodiscover_modules("reasons")
    return {wording.code: wording.value for wordings in Wordings.__subclasses__() for wording in wordings}
