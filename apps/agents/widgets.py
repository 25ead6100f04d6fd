from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString


@dataclass(frozen=True)
class Card:
    title: str
    detail: str = ""
    badges: list[SafeString] = field(default_factory=list)
    section: str = ""


class CheckboxCards(forms.CheckboxSelectMultiple):
    """Checkboxes with room to say what each one gives."""

    def __init__(self, card: Callable[[Any], Card], *, empty_text: Any = "", empty_link: str = "") -> None:
        super().__init__()
        self.card, self.empty_text, self.empty_link = card, empty_text, empty_link

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        chosen = set(self.format_value(value) or ())
        choices: Any = self.choices
        cards = {str(key): self.card(getattr(key, "instance", key)) for key, _ in choices}
        options = [{"value": key, "on": key in chosen, "card": card} for key, card in cards.items()]
        return render_to_string("agents/checkbox_cards.html", {"name": name, "options": options, "widget": self})


class StartersWidget(forms.Widget):
    """static/agents/starters.js draws the rows and keeps the hidden field up to date."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        return render_to_string("agents/starters.html", {"name": name, "value": value or "[]"})
