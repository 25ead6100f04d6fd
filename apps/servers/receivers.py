from importlib import import_module
from typing import Any

from django.dispatch import receiver

from apps.accounts.models import User
from apps.accounts.signals import access_ended
from apps.core.signals import starting
from apps.servers import actions
from apps.servers.models import OAuthEntry


@receiver(starting)
def check_all_servers(**kwargs: Any) -> None:
    actions.queue_checks(due_only=False)


@receiver(access_ended)
def end_sign_ins(user: User, **kwargs: Any) -> None:
    if OAuthEntry.objects.filter(user=user).exists():
        # By name, because it would load the MCP SDK into every command.
        import_module("apps.servers.oauth.signin").end_all(user)
