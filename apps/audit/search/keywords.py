"""Keyword search over the call log that cannot be used to guess at payloads."""

import re
from typing import Any

from django.db.models import Case, F, Q, QuerySet, When
from django.db.models.functions import Collate
from django.db.models.lookups import IContains

from apps.accounts.models import User
from apps.audit.search import index
from apps.audit.search.signatures import NAMES, OF_EVERYTHING, OF_NAMES, PAYLOADS
from apps.core.jsontext import storable

MAX_KEYWORD = 200
MAX_WORDS = 8
FEW = 1000
TRACE_ID = re.compile(r"[0-9a-f]{32}")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def search(records: QuerySet[Any], keyword: str, user: User) -> QuerySet[Any]:
    """Records that hold every word, in a name or in a payload that this user may read."""
    words, in_text = [], Q()
    for word in storable(keyword)[:MAX_KEYWORD].split()[:MAX_WORDS]:
        # One of our own ids has an index of its own.
        identified = _identified(word.lower())
        if identified and records.filter(identified).exists():
            records = records.filter(identified)
            continue
        in_payloads = _holds(word, PAYLOADS)
        if not user.sees_all_payloads:
            in_payloads = Q(caller_id=user.pk) & in_payloads
        words.append(word)
        in_text &= _holds(word, NAMES) | in_payloads
    return _matching(records, in_text, _candidates(words, user)) if words else records


def _candidates(words: list[str], user: User) -> Q:
    if user.sees_all_payloads:
        return index.candidates(words, OF_EVERYTHING) or Q()
    by_name = index.candidates(words, OF_NAMES)
    return by_name | Q(caller_id=user.pk) if by_name else Q()


def _matching(records: QuerySet[Any], condition: Q, candidates: Q) -> QuerySet[Any]:
    # The candidates are read once, not for the count and again for the page.
    ids = list(records.filter(candidates, condition).order_by().values_list("pk", flat=True)[: FEW + 1])
    if len(ids) <= FEW:
        return records.filter(pk__in=ids)
    # The planner takes any word for rare. Of a CASE it expects many rows, so it reads in order until the page is full.
    return records.filter(Case(When(condition, then=True), default=False))


def _holds(word: str, columns: tuple[str, ...]) -> Q:
    # Folding the case of ASCII alone takes half the time, and enough for an ASCII word.
    texts = [Collate(column, "C") if word.isascii() else F(column) for column in columns]
    return Q(*(IContains(text, word) for text in texts), _connector=Q.OR)


def _identified(word: str) -> Q | None:
    if TRACE_ID.fullmatch(word):
        return Q(trace_id=word)
    if UUID.fullmatch(word):
        return Q(call_id=word) | Q(session_id=word) | Q(turn_id=word)
    return None
