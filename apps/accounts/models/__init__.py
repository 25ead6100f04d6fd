from apps.accounts.models.keys import Key, usable
from apps.accounts.models.people import LAST_SUPERUSER, Group, GroupMapping, User

__all__ = ["LAST_SUPERUSER", "Group", "GroupMapping", "Key", "User", "usable"]
