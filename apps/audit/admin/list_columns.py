from datetime import datetime

from django.utils import timezone
from django.utils.html import format_html


def moment(time: datetime) -> str:
    """To the second, and of one width, so that a column of them can be compared."""
    return format_html('<span class="figure">{}</span>', f"{timezone.localtime(time):%Y-%m-%d %H:%M:%S}")
