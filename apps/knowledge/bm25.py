"""Keyword search: BM25 over the index of terms, reading a bounded number of rows however common a word is."""

import math
from collections import Counter
from dataclasses import dataclass

from django.db import connection

from apps.knowledge import terms

MAX_TERMS = 32
# Passages are counted up to here. A term that reaches it is common: it adds to a score, but nominates few.
COMMON = 500
CANDIDATES = 60
# An identifier in more passages than this names a topic rather than a place.
EXACT_UP_TO = 100
# BM25's usual constants, and about the number of terms in a full English passage.
K1, B, TYPICAL_LENGTH = 1.2, 0.5, 110

_POSTINGS = """
SELECT term, ARRAY(
    SELECT id FROM knowledge_passage
    WHERE terms && ARRAY(SELECT prefix || term FROM unnest(%(prefixes)s::text[]) AS prefix) LIMIT %(limit)s
) FROM unnest(%(terms)s::text[]) AS term
"""
_WITH_ALL = """
SELECT unnest(ARRAY(
    SELECT id FROM knowledge_passage
    WHERE terms @> ARRAY(SELECT prefix || term FROM unnest(%(terms)s::text[]) AS term) LIMIT %(limit)s
)) FROM unnest(%(prefixes)s::text[]) AS prefix
"""


@dataclass(frozen=True)
class Keywords:
    weights: dict[str, float]
    identifiers: frozenset[str]
    candidates: list[int]
    # From the stored forms of the query's terms to the terms.
    stored: dict[str, str]

    @classmethod
    def of_counts(cls, counts: dict[str, int], total: int) -> "Keywords":
        """For passages that are in memory. `counts` says how many of all have each term."""
        exact = frozenset(term for term, count in counts.items() if terms.is_identifier(term) and count <= EXACT_UP_TO)
        weights = {term: rarity(count, total) for term, count in counts.items()}
        return cls(weights, exact, [], {term: term for term in counts})

    def score(self, passage_terms: list[str]) -> float:
        """BM25, scaled so that a passage of typical length that has every term once scores 1."""
        counts = Counter(filter(None, map(self.stored.get, passage_terms)))
        damping = K1 * (1 - B + B * len(passage_terms) / TYPICAL_LENGTH)
        matched = sum(self.weights[term] * count * (K1 + 1) / (count + damping) for term, count in counts.items())
        return matched / sum(self.weights.values()) if matched else 0

    def exact_matches(self, passage_terms: list[str]) -> int:
        return len(self.identifiers.intersection(map(self.stored.get, passage_terms)))


def stored_terms(base_id: int, passage_terms: list[str]) -> list[str]:
    """Each base has terms of its own in the index, so a search never wades through another base's passages."""
    return [f"{base_id}:{term}" for term in passage_terms]


def wanted_terms(query: str) -> list[str]:
    """Of a long query, those that are likeliest to be rare."""
    return sorted(terms.of_query(query), key=lambda term: (not terms.is_identifier(term), -len(term)))[:MAX_TERMS]


def look_up(query: str, base_ids: list[int], passage_count: int) -> Keywords:
    """Call it inside a transaction."""
    wanted = wanted_terms(query)
    prefixes = [stored_terms(base_id, [""])[0] for base_id in base_ids]
    with connection.cursor() as cursor:
        # Given a LIMIT, the planner would bet on finding rows early in the table, and read all of it for a rare term.
        cursor.execute("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
        cursor.execute(_POSTINGS, {"terms": wanted, "prefixes": prefixes, "limit": COMMON})
        postings: dict[str, list[int]] = dict(cursor.fetchall())
        with_all = []
        if present := [term for term in wanted if postings[term]]:
            cursor.execute(_WITH_ALL, {"terms": present, "prefixes": prefixes, "limit": CANDIDATES})
            with_all = [row[0] for row in cursor.fetchall()]
        cursor.execute("SET LOCAL enable_seqscan = DEFAULT")

    weights = {term: _rarity(len(ids), passage_count) for term, ids in postings.items()}
    identifiers = frozenset(t for t, ids in postings.items() if terms.is_identifier(t) and len(ids) <= EXACT_UP_TO)
    votes: dict[int, float] = {}
    for term, ids in postings.items():
        vote = weights[term] + (sum(weights.values()) if term in identifiers else 0)
        for passage_id in ids:
            votes[passage_id] = votes.get(passage_id, 0) + vote
    best = sorted(votes, key=votes.__getitem__, reverse=True)[:CANDIDATES]
    stored = {prefix + term: term for prefix in prefixes for term in wanted}
    return Keywords(weights, identifiers, best + with_all, stored)


def _rarity(found: int, total: int) -> float:
    # All we know of a common term is that its count lies between COMMON and the total.
    count = math.sqrt(COMMON * total) if found == COMMON else found
    return rarity(count, total)


def rarity(count: float, total: int) -> float:
    """Of a term that `count` of all texts have."""
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))
