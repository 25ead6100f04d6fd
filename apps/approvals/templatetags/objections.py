from typing import Any

from django import template
from django.utils.safestring import SafeString

from apps.approvals.objection_view import in_call_log, objection_view
from apps.flow.explanations import converted

register = template.Library()


@register.filter
def explained(objections: Any) -> SafeString:
    """For a page of the admin whose viewer may read the call's payloads."""
    return objection_view(converted(objections), in_call_log)
