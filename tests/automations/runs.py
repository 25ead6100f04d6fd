"""What a worker would do to runs, for the tests that have none."""

from apps.automations import outcomes
from apps.notifications.models import Delivery
from apps.turns.journal import writing
from apps.turns.models import Turn
from apps.turns.turn_endings import finish


def end_runs(status="succeeded", error=None):
    for turn in Turn.objects.unfinished():
        with writing(turn.session_id, turn.pk) as journal:
            finish(journal, status, error=error)
    outcomes.sweep()


def told():
    return list(Delivery.objects.filter(event__startswith="automation").order_by("pk").values_list("title", flat=True))
