"""A history that is sent again may quote what a labelled tool returned, so its new session takes those labels over.

Only labels are copied. What the earlier results vouched for is not.
"""

from itertools import pairwise
from uuid import UUID

from django.utils import timezone

from apps.accounts.models import Key
from apps.audit.models import CallRecord
from apps.flow import marks
from apps.flow.models import Mark
from apps.openai_api import digests
from apps.openai_api.messages import Said
from apps.openai_api.models import Exchange
from apps.turns.models import Message, Session

Role = Message.Role


def carry_over(history: list[Said], stored: list[Message], key: Key) -> None:
    """From the sessions that gave its answers. One that we do not know may be from any that the key had lately."""
    answers = {
        digests.of_answer(key.user_id, question, said.text)
        for question, said in pairwise([Said(Role.NOTE, ""), *history])
        if said.role != Role.USER
    }
    if not answers:
        return
    now = timezone.now()
    known = list(Exchange.objects.filter(answer__in=answers).exclude(answer="").values_list("answer", "turn__session"))
    messages = Message.objects.filter(session__in=_with_subagents({session_id for _, session_id in known}))
    labels = Mark.objects.filter(kind=Mark.Kind.LABEL, digest="").values_list("tool", "name").distinct()
    found = set(labels.filter(owner__in=messages.exclude(role=Role.USER).values("uid")))
    if answers - {answer for answer, _ in known}:
        recent = CallRecord.objects.filter(caller_id=key.user_id, created_at__gt=now - marks.REMEMBERED_FOR)
        found |= set(labels.filter(owner__in=recent.filter(key_id=key.pk).values("call_id")))
    # Flow reads the marks of an untrusted message as it does a result's.
    owner = next(message.uid for message in stored if Message.UNTRUSTED in message.data)
    Mark.objects.bulk_create(
        Mark(owner=owner, kind=Mark.Kind.LABEL, tool=tool, name=name, marked_at=now) for tool, name in found
    )


def _with_subagents(session_ids: set[UUID]) -> set[UUID]:
    children = set(Session.objects.filter(parent__in=session_ids).values_list("pk", flat=True))
    return session_ids | (children and _with_subagents(children))
