from django import template
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from apps.core.invisibles import OUT_OF_LINE, marked

register = template.Library()


@register.filter
def revealed(name: object) -> SafeString:
    """For what should be one line, where a tab or a line break is marked too."""
    return mark_safe(OUT_OF_LINE.sub(lambda found: marked(found[0]), escape(name)))


@register.filter
def revealed_lines(text: str) -> SafeString:
    return mark_safe("<br>".join(map(revealed, text.replace("\r\n", "\n").split("\n"))))
