from typing import Any, cast

from django.http import HttpRequest

from apps.accounts.models import User
from apps.dashboard import attention, checklist
from apps.dashboard.charts import Period

PERIOD_DAYS = {"7": 7, "14": 14, "30": 30}


def context_for(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    period = Period(PERIOD_DAYS.get(request.GET.get("days", ""), 14))
    steps = checklist.steps() if request.user.has_perm("agents.change_agent") else []
    return context | {
        "outages": attention.outages(),
        "concerns": attention.concerns(),
        "steps": steps,
        "demo_link": steps and checklist.demo_link(cast(User, request.user)),
        "steps_done": sum(step.done for step in steps),
        "next_step": next((step for step in steps if not step.done), None),
        "period": period,
        "period_choices": PERIOD_DAYS.values(),
        "agents": period.by_agent(),
    }
