"""A schedule for people to read. It is worded from the values that cronsim fires on, so the two cannot disagree.

cronsim's own explanation is in English only.
"""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import reduce
from itertools import groupby, islice
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim
from django.utils import dates, timezone
from django.utils.dateformat import format as format_date
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from apps.automations import schedules

MOST_TIMES_LISTED = 6
RUNS_SHOWN = 3


def describe(cron: str) -> str:
    schedule = schedules.parsed(cron, timezone.now())
    words = {"times": _times(schedule.minutes, schedule.hours), "days": _days(schedule)}
    if len(schedule.months) == 12:
        return capfirst(_("%(times)s, %(days)s") % words)
    months = _spans(schedule.months, dates.MONTHS.__getitem__)
    return capfirst(_("%(times)s, %(days)s, in %(months)s") % (words | {"months": months}))


def next_runs(cron: str, zone: str) -> list[str]:
    times = islice(schedules.times_after(timezone.now(), cron, zone), RUNS_SHOWN)
    return [moment_in_words(time, zone) for time in times]


def moment_in_words(moment: datetime, zone: str) -> str:
    return format_date(moment.astimezone(ZoneInfo(zone)), _("l, j F Y, H:i T"))


def _times(minutes: set[int], hours: set[int]) -> str:
    if len(minutes) * len(hours) <= MOST_TIMES_LISTED:
        clock = [f"{hour:02}:{minute:02}" for hour in sorted(hours) for minute in sorted(minutes)]
        return _("at %(times)s") % {"times": _listed(clock)}
    step = 60 // len(minutes)
    if step == 1 and len(minutes) == 60:
        often = _("every minute")
    elif step < 60 and minutes == set(range(0, 60, step)) and 60 % step == 0:
        often = _("every %(count)d minutes") % {"count": step}
    else:
        often = _("every hour at minute %(minutes)s") % {"minutes": _spans(minutes, str)}
    if len(hours) == 24:
        return often
    within = _listed(f"{run[0]:02}:00–{run[-1]:02}:59" for run in _runs(hours))
    return _("%(often)s during %(hours)s") % {"often": often, "hours": within}


def _days(schedule: CronSim) -> str:
    of_month, of_week = _days_of_month(schedule.days), _days_of_week(schedule.weekdays)
    if of_month and of_week:
        both = _("on %(dates)s if it is %(weekdays)s") if schedule.day_and else _("on %(dates)s and on %(weekdays)s")
        return both % {"dates": of_month, "weekdays": of_week}
    if schedule.day_and and (of_month or of_week):
        return _("on %(days)s") % {"days": of_month or of_week}
    return _("every day")


def _days_of_month(days: set[int]) -> str:
    """Empty for all of them."""
    numbered = {day for day in days if day > 0}
    if len(numbered) == 31:
        return ""
    names = [_("day %(numbers)s of the month") % {"numbers": _spans(numbered, str)}] if numbered else []
    last = {
        CronSim.LAST: _("the last day of the month"),
        CronSim.LAST_WEEKDAY: _("the last weekday of the month"),
    }
    return _listed([*names, *(name for day, name in last.items() if day in days)])


def _days_of_week(days: set[Any]) -> str:
    """Empty for all of them. Cron counts from Sunday, and Django from Monday."""
    weekly = {(day - 1) % 7 for day in days if isinstance(day, int)}
    if len(weekly) == 7:
        return ""
    names = [_spans(weekly, dates.WEEKDAYS.__getitem__)] if weekly else []
    monthly = {
        1: _("the first %(weekday)s of the month"),
        2: _("the second %(weekday)s of the month"),
        3: _("the third %(weekday)s of the month"),
        4: _("the fourth %(weekday)s of the month"),
        5: _("the fifth %(weekday)s of the month"),
        CronSim.LAST: _("the last %(weekday)s of the month"),
    }
    for day, which in sorted(day for day in days if isinstance(day, tuple)):
        names.append(monthly[which] % {"weekday": dates.WEEKDAYS[(day - 1) % 7]})
    return _listed(names)


def _runs(numbers: Collection[int]) -> list[list[int]]:
    neighbours = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    return [[number for _place, number in run] for _offset, run in neighbours]


def _spans(numbers: Collection[int], name: Callable[[int], Any]) -> str:
    names = []
    for run in _runs(numbers):
        span = _("%(first)s to %(last)s") % {"first": name(run[0]), "last": name(run[-1])}
        names += [span] if len(run) > 2 else [str(name(number)) for number in run]
    return _listed(names)


def _listed(names: Iterable[str]) -> str:
    first, *rest = list(names) or [""]
    return reduce(lambda items, item: _("%(items)s, %(item)s") % {"items": items, "item": item}, rest, first)
