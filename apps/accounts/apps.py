from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from apps.core.signals import starting


class AccountsConfig(AppConfig):
    name = "apps.accounts"
    verbose_name = _("People")

    def ready(self) -> None:
        from apps.accounts import actions

        starting.connect(actions.end_overlooked_access)
