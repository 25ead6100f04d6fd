from apps.accounts.models.keys import Key, usable
from apps.accounts.models.notifications import Delivery, Webhook
from apps.accounts.models.people import LAST_SUPERUSER, Group, GroupMapping, User

__all__ = ["LAST_SUPERUSER", "Delivery", "Group", "GroupMapping", "Key", "User", "Webhook", "usable"]
