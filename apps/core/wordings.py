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
Part = dict[str, Any]


class Reason(str):
    """The English text, which models and programs read. `parts` is what `in_words` needs to say it in any language."""

    parts: list[Part]

    def __new__(cls, text: str = "", parts: Iterable[Part] | None = None) -> Self:
        reason = super().__new__(cls, text)
        reason.parts = parts_of(text) if parts is None else list(parts)
        return reason

    @classmethod
    def join(cls, *sentences: str) -> "Reason":  # type: ignore[override]
        return cls(" ".join(filter(None, sentences)), [part for each in sentences for part in parts_of(each)])


class Wordings(Enum):
    """Members are English sentences in `gettext_noop`, with `%(name)s` for values. A member's code is its name."""

    def __call__(self, **values: str | int) -> Reason:
        return Reason(self.value % values, [{"code": self.code, **values}])

    @property
    def code(self) -> str:
        return self.name.lower()

    def is_in(self, parts: Iterable[Part]) -> bool:
        return any(part.get("code") == self.code for part in parts)


def parts_of(text: str) -> list[Part]:
    return text.parts if isinstance(text, Reason) else [{"text": str(text)}] if text else []


def stored_form(text: str) -> tuple[str, list[Part]]:
    """The English and its parts, without the characters that PostgreSQL refuses."""
    parts = [
        {name: storable(value) if isinstance(value, str) else value for name, value in part.items()}
        for part in parts_of(text)
    ]
    return storable(text), parts


def in_words(parts: Iterable[Part]) -> str:
    """In the active language."""
    return " ".join(gettext(_by_code()[part["code"]]) % part if "code" in part else part["text"] for part in parts)


@cache
def _by_code() -> dict[str, str]:
    autodiscover_modules("reasons")
    return {wording.code: wording.value for wordings in Wordings.__subclasses__() for wording in wordings}
