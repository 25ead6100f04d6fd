"""What a paused turn needs people for: its own waits, and those that its sub-agents have passed up."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from apps.approvals.models import Approval
from apps.questions.models import Question
from apps.turns.journal import Journal
from apps.turns.models import SignInWait, SubagentWait, Turn
from apps.waits.actions import pending_in
from apps.waits.models import PENDING, Wait, kinds


def of_people(turn_id: UUID) -> list[Wait]:
    return among(pending_in(turn_id))


def among(pending: list[Wait]) -> list[Wait]:
    """Of all the waits that are pending in one turn."""
    below = find(hold for wait in pending if isinstance(wait, SubagentWait) for hold in wait.holds)
    return [wait for wait in [*pending, *below] if wait.is_for_a_person and wait.status == PENDING]


def find(holds: Iterable[Any]) -> list[Wait]:
    """By kind and id. One that was deleted is left out."""
    return [wait for kind, pk in holds for wait in kinds()[kind].objects.filter(pk=pk)]


def ids_of(waits: list[Wait]) -> dict[str, list[int]]:
    questions = [wait.pk for wait in waits if isinstance(wait, Question)]
    approvals = [wait.pk for wait in waits if isinstance(wait, Approval)]
    return {"approvalIds": approvals} | ({"questionIds": questions} if questions else {})


def connect_urls(waits: list[Wait]) -> list[str]:
    turn_ids = {wait.turn_id for wait in waits if isinstance(wait, SignInWait) and wait.turn_id}
    shown = Turn.objects.filter(pk__in=turn_ids).values_list("open_blocks", flat=True)
    return [block["connectUrl"] for blocks in shown for block in blocks.values() if "connectUrl" in block]


def show_status(journal: Journal, pending: list[Wait] | None = None, *, again: bool = False) -> None:
    """Of a paused turn. One that waits only for sub-agents at work counts as running."""
    turn = journal.turn
    waits = of_people(turn.pk) if pending is None else among(pending)
    if waits and (again or turn.status != Turn.Status.WAITING):
        # Its own sign-ins have their links in its blocks.
        urls = connect_urls([wait for wait in waits if wait.turn_id != turn.pk])
        links = {"connectUrls": urls} if urls else {}
        journal.set_status(Turn.Status.WAITING, waitingFor=waits[0].kind, **ids_of(waits), **links)
    elif not waits and turn.status != Turn.Status.RUNNING:
        journal.set_status(Turn.Status.RUNNING)


def announce(journal: Journal, wait: Wait, **more: Any) -> None:
    if event := wait.event():
        journal.emit(wait.kind, **event, **more)
