"""The base of every admin form. A save undoes no change that its author has not seen, and loses nothing typed."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from cryptography.fernet import InvalidToken
from django import forms
from django.core.signing import BadSignature
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminPasswordWidget

from apps.core import crypto
from apps.core.fields import EncryptedTextField
from apps.core.stale import Change, Snapshot

# Hidden inputs, which templates/admin/change_form.html adds.
OPENED, TYPED_SECRETS, ANEW = "_opened", "_typed_secrets", "_anew"

KEEP = _("Saved. Leave empty to keep it.")
NOT_SAVED_YET = _("What you typed is kept. Leave empty to use it.")
TYPE_AGAIN = _("Not accepted. Type it again.")


class MergingBoundField(forms.BoundField):
    def value(self) -> Any:
        merged = getattr(self.form, "merged", {})
        return self.field.prepare_value(merged[self.name]) if self.name in merged else super().value()


class ModelForm(forms.ModelForm):
    """A secret is never sent to the browser in the clear, and leaving its box empty keeps it."""

    bound_field_class = MergingBoundField
    # The admin sets these three for each request. With a refusal, the form is only sent back.
    opened_by: int | None = None
    refusal: Any = None
    stored_inlines: Callable[[], list[Any]] = staticmethod(list)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.changes_meanwhile: list[Change] = []
        self.merged: dict[str, Any] = {}
        self.sealed_secrets = ""
        self.secret_texts = [
            field.name
            for field in self.instance._meta.fields
            if isinstance(field, EncryptedTextField) and field.name in self.fields
        ]
        for name in self.secret_texts:
            attrs = {"autocomplete": "new-password"}
            if getattr(self.instance, name):
                attrs["placeholder"] = str(KEEP)
                self.fields[name].required = False
            self.fields[name].widget = UnfoldAdminPasswordWidget(attrs)
            self.initial[name] = ""

    @cached_property
    def snapshot(self) -> Snapshot | None:
        return None if self.instance._state.adding else Snapshot(self, self.stored_inlines())

    def full_clean(self) -> None:
        if not self.is_bound:
            return super().full_clean()
        refusals = [self.refusal, self._take_back_secrets(), self._compare_with_opened()]
        super().full_clean()
        for refusal in filter(None, refusals):
            self.add_error(None, refusal)
        return None

    def clean(self) -> dict[str, Any] | None:
        for name in self.secret_texts:
            if self.cleaned_data.get(name) == "":
                del self.cleaned_data[name]
        return super().clean()

    def typed_secrets(self) -> dict[str, Any]:
        """What a page that is sent back cannot show, as JSON. Extend it for a widget with password boxes of its own."""
        return {box.name: box.data for box in self._password_boxes() if box.data and not box.errors}

    def restore_secrets(self, data: QueryDict, typed: dict[str, Any]) -> None:
        """Puts the `typed_secrets` of the last attempt into the boxes that were left empty."""
        for box in self._password_boxes():
            if box.name in typed and not data.get(box.html_name):
                data[box.html_name] = typed[box.name]

    def hold_secrets(self) -> None:
        """Before the form is sent back: the page carries what was typed to the next attempt, encrypted."""
        if typed := self.typed_secrets():
            self.sealed_secrets = crypto.encrypt(json.dumps({"for": self._attempt, "typed": typed}))
        for box in self._password_boxes():
            if box.data:
                box.field.widget.attrs["placeholder"] = NOT_SAVED_YET if box.name in typed else TYPE_AGAIN

    @property
    def _attempt(self) -> str:
        return f"{self.opened_by} {self.instance._meta.label} {self.snapshot and self.instance.pk}"

    def _password_boxes(self) -> list[forms.BoundField]:
        return [box for box in self if isinstance(box.field.widget, forms.PasswordInput)]

    def _take_back_secrets(self) -> Any:
        if not (sealed := self.data.get(TYPED_SECRETS)):
            return None
        with suppress(InvalidToken, ValueError, LookupError, TypeError):
            held = json.loads(crypto.decrypt(sealed))
            if held["for"] == self._attempt:
                self.data = data = self.data.copy()  # type: ignore[attr-defined]
                self.restore_secrets(data, held["typed"])
                return None
        return _("The secrets that you typed could not be kept. Type them again.")

    def _compare_with_opened(self) -> Any:
        # A post that was not made from a served form has seen nothing that could be out of date.
        if not (self.snapshot and (opened := self.data.get(OPENED))):
            return None
        with suppress(BadSignature):
            self.changes_meanwhile, self.merged = self.snapshot.since(opened)
            if not self.changes_meanwhile:
                return None
        return _("Nothing was saved, because this was changed after you opened it. Check the form, then save again.")
