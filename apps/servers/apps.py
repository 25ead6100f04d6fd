from importlib import import_module

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ServersConfig(AppConfig):
    name = "apps.servers"
    verbose_name = _("Servers and tools")

    def ready(self) -> None:
        import_module("apps.servers.receivers")
