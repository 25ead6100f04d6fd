from importlib import import_module

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class AutomationsConfig(AppConfig):
    name = "apps.automations"
    verbose_name = _("Automations")

    def ready(self) -> None:
        import_module("apps.automations.receivers")
