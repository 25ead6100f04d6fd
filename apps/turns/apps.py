from importlib import import_module

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class TurnsConfig(AppConfig):
    name = "apps.turns"
    verbose_name = _("Chat")

    def ready(self) -> None:
        for receivers in (
            "halts",
            "retention",
            "session_files",
            "turn_waits",
            "subagents.beginning",
            "subagents.ending",
        ):
            import_module(f"apps.turns.{receivers}")
