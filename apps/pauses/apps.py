from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class PausesConfig(AppConfig):
    name = "apps.pauses"
    verbose_name = _("Pauses")
