from typing import Any

from django.urls import reverse


def rows_of(model: str, **filters: Any) -> str:
    """The admin list of `app_model`, filtered."""
    return reverse(f"admin:{model}_changelist", query=filters)
