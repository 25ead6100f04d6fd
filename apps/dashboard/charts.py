"""The home page's figures. Each carries the link to exactly the rows that it counts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db.models import Sum
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.agents.models import Agent
from apps.dashboard import tallies
from apps.dashboard.admin_links import rows_of
from apps.turns.models import DailyUsage

MOST_AGENTS = 12
OUTCOMES = {
    "succeeded": (gettext_lazy("Succeeded"), ("succeeded",)),
    "refused": (gettext_lazy("Refused"), ("denied", "rejected", "invalid")),
    "failed": (gettext_lazy("Failed"), ("failed", "unknown")),
    "cancelled": (gettext_lazy("Cancelled"), ("cancelled",)),
}
FINISHED = ",".join(status for _label, statuses in OUTCOMES.values() for status in statuses)


@dataclass(frozen=True)
class Figure:
    label: Any
    value: Any
    link: str
    # Of the largest in its chart, in whole percent.
    share: int = 0
    kind: str = ""


def share(value: Any, largest: Any) -> int:
    return max(round(100 * value / largest), 1) if value else 0


def start_of(day: date) -> datetime:
    """The viewer's midnight, or the next whole hour in a zone that is offset by part of one."""
    midnight = datetime.combine(day, time(), timezone.get_current_timezone()).astimezone(UTC)
    return midnight + timedelta(minutes=-midnight.minute % 60)


class Period:
    def __init__(self, length: int) -> None:
        self.days = [timezone.localdate() - timedelta(days=back) for back in reversed(range(length))]
        self.sums = tallies.between(start_of(self.days[0]), timezone.now())
        self.calls = Figure(_("Calls"), _calls(self.sums), self._link())

    def _link(self, **filters: Any) -> str:
        period = {"created_at__gte": start_of(self.days[0]).isoformat(), "status__in": FINISHED}
        return rows_of("audit_callrecord", **period | filters)

    def _by_outcome(self, sums: list[tallies.Sum], largest: int, **filters: Any) -> list[Figure]:
        figures = []
        for kind, (label, statuses) in OUTCOMES.items():
            calls = _calls(row for row in sums if row.status in statuses)
            link = self._link(status__in=",".join(statuses), **filters)
            figures.append(Figure(label, calls, link, share(calls, largest), kind))
        return figures

    def outcomes(self) -> list[Figure]:
        return self._by_outcome(self.sums, self.calls.value)

    def by_day(self) -> list[dict[str, Any]]:
        days: dict[date, list[tallies.Sum]] = {day: [] for day in self.days}
        for row in self.sums:
            days[timezone.localdate(row.hour)].append(row)
        largest = max(map(_calls, days.values()))
        columns = []
        for day, sums in days.items():
            hours = {
                "created_at__gte": start_of(day).isoformat(),
                "created_at__lt": start_of(day + timedelta(days=1)).isoformat(),
            }
            total = Figure(day, _calls(sums), self._link(**hours))
            columns.append({"total": total, "parts": self._by_outcome(sums, largest, **hours)})
        return columns

    def latency(self) -> list[Figure]:
        counts: Counter[int] = Counter()
        for row in self.sums:
            counts[row.latency] += row.calls
        del counts[-1]
        bounds = tallies.LATENCY_BOUNDS_MS
        figures = []
        for index, (above, up_to) in enumerate(zip((-1, *bounds), (*bounds, None), strict=True)):
            label = _span(above, up_to)
            link = self._link(duration_ms__gt=above, **({"duration_ms__lte": up_to} if up_to else {}))
            figures.append(Figure(label, counts[index], link, share(counts[index], max(counts.values(), default=0))))
        return figures

    def by_agent(self) -> list[dict[str, Any]]:
        usage: Any = DailyUsage.objects.filter(day__gte=self.days[0]).values_list("agent_id")
        spent = {pk: (tokens, cost) for pk, tokens, cost in usage.annotate(Sum("tokens"), Sum("cost"))}
        sums: dict[int, list[tallies.Sum]] = {agent_id: [] for agent_id in spent}
        for row in self.sums:
            sums.setdefault(row.agent_id, []).append(row)
        names = dict(Agent.objects.filter(pk__in=sums).values_list("pk", "name"))
        values = {
            agent_id: {
                "calls": _calls(rows),
                "latency": _average_ms(rows),
                "tokens": spent.get(agent_id, (0, 0))[0],
                "cost": spent.get(agent_id, (0, 0))[1],
            }
            for agent_id, rows in sums.items()
        }
        busiest = sorted(values, key=lambda pk: (values[pk]["cost"], values[pk]["tokens"], values[pk]["calls"]))
        rows = []
        for agent_id in busiest[::-1][:MOST_AGENTS]:
            calls = self._link(agent_id=agent_id)
            days = rows_of("turns_dailyusage", agent_id=agent_id, day_from=self.days[0].isoformat())
            figures = [
                Figure(kind, value, link, share(value, max(other[kind] for other in values.values())), kind)
                for (kind, value), link in zip(values[agent_id].items(), (calls, calls, days, days), strict=True)
            ]
            rows.append({"id": agent_id, "name": names.get(agent_id), "figures": figures})
        return rows


def _calls(sums: Iterable[tallies.Sum]) -> int:
    return sum(row.calls for row in sums)


def _average_ms(sums: list[tallies.Sum]) -> int:
    return round(sum(row.total_ms for row in sums) / max(_calls(row for row in sums if row.latency >= 0), 1))


def _span(above: int, up_to: int | None) -> str:
    if up_to is None:
        return f"> {_duration(above)}"
    if above < 0:
        return f"≤ {_duration(up_to)}"
    return f"{above / (1 if up_to < 1000 else 1000):g}\N{EN DASH}{_duration(up_to)}"


def _duration(milliseconds: int) -> str:
    return f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds // 1000} s"
