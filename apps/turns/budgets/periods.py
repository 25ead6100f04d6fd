"""Days and months are UTC's, as the days of the usage are."""

from datetime import UTC, date, datetime, time, timedelta

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class Period(models.TextChoices):
    DAY = "day", _("Day")
    MONTH = "month", _("Month")

    def first_day(self) -> date:
        today = timezone.now().astimezone(UTC).date()
        return today if self is Period.DAY else today.replace(day=1)

    def renews_at(self) -> datetime:
        first = self.first_day()
        following = first + timedelta(days=1) if self is Period.DAY else (first + timedelta(days=31)).replace(day=1)
        return datetime.combine(following, time(), UTC)
