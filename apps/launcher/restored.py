"""What a restored database needs before anything runs on it."""

from pathlib import Path

from apps.automations.actions import skip_missed_times
from apps.gateway.actions import abandon_all_calls
from apps.launcher.archive import RESTORED_MARK
from apps.turns.actions import cancel_session
from apps.turns.models import Session, Turn
from apps.workspaces.actions import finish
from apps.workspaces.models import Status, Task, Workspace
from config.home import Home


def settle(home: Home) -> None:
    """Part of every start, so that it is not skipped when `interlock restore` was cut off."""
    mark = home.path / RESTORED_MARK
    if mark.exists():
        _move_workspaces(Path(mark.read_text()), home.path)
        _end_unfinished_work()
        mark.unlink()


def _move_workspaces(old_home: Path, new_home: Path) -> None:
    for workspace in Workspace.objects.filter(path__startswith=f"{old_home}/"):
        workspace.path = str(new_home / Path(workspace.path).relative_to(old_home))
        workspace.save()


def _end_unfinished_work() -> None:
    """It may have gone on after the backup was made, so resuming it could repeat a payment."""
    for session in Session.objects.filter(pk__in=Turn.objects.unfinished().values("session")):
        cancel_session(session)
    abandon_all_calls()
    skip_missed_times()
    # A running task needs nothing: its lease lapses, and it is never run again.
    for task in Task.objects.filter(status=Status.QUEUED).order_by("-pk"):
        finish(task, Status.CANCELLED, error="It had not started when the restored backup was made.")
