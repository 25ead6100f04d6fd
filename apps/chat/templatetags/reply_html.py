from django import template
from django.utils.safestring import SafeString, mark_safe

from apps.chat.markdown import render

register = template.Library()


@register.filter
def markdown(text: str) -> SafeString:
    return mark_safe(render(text))
