from django import template

from apps.core.wordings import shown

register = template.Library()
register.filter(shown)
