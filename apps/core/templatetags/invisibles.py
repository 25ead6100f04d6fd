from django import template

from apps.core.invisibles import revealed, revealed_lines

register = template.Library()
register.filter(revealed)
register.filter(revealed_lines)
