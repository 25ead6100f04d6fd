"""Time a knowledge search over REST at 500 and at 50,000 passages: python -m benchmarks.knowledge_search

The text is generated, with word frequencies that follow Zipf's law, and a fifth of it is Chinese. The passages'
vectors are random, because embedding them would take most of the run and an exact scan costs the same for any
values. Each query is embedded by the real model.
"""

import argparse
import os
import random
import statistics
import time
from collections import defaultdict
from itertools import accumulate

import django
import numpy

from tests.harness.site import Site

PASSAGES_PER_DOCUMENT = 250
MODEL = "Xenova/all-MiniLM-L6-v2"


class Corpus:
    def __init__(self) -> None:
        generator = random.Random(1)
        syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aiou"]
        self.words = ["".join(generator.choices(syllables, k=3)) for _ in range(30_000)]
        self.characters = [chr(0x4E00 + offset) for offset in range(3000)]
        self.zipf = list(accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def passage(self, number: int) -> str:
        choose = random.Random(number).choices
        if number % 5:
            return f"{' '.join(choose(self.words, cum_weights=self.zipf, k=130))} {order(number)}"
        return f"{''.join(choose(self.characters, cum_weights=self.zipf[:3000], k=300))} {order(number)}"

    def queries(self, round_number: int) -> dict[str, tuple[str, str]]:
        """Each kind of query, with something that the passage it should find contains."""
        chinese, english = 5 * round_number, 5 * round_number + 1
        words = self.passage(english).split()
        return {
            "10 words": (" ".join(words[:10]), order(english)),
            "the 3 commonest words": (" ".join(self.words[:3]), self.words[0]),
            "an identifier": (f"payment status of {order(english)}", order(english)),
            "12 Chinese characters": (self.passage(chinese)[:12], order(chinese)),
            "120 words": (" ".join(words[:120]), order(english)),
        }


def order(number: int) -> str:
    return f"PO-{100_000 + number}"


def fill(base_id: int, count: int, corpus: Corpus) -> None:
    """Publishes passages as a worker does once it has read and embedded a file."""
    # Models can be imported only once Django has the site's settings.
    from apps.knowledge import indexer
    from apps.knowledge.extraction import Chunk, Extracted
    from apps.knowledge.models import DIMENSIONS, Document

    generator = numpy.random.default_rng(1)
    for start in range(0, count, PASSAGES_PER_DOCUMENT):
        chunks = [Chunk(corpus.passage(number)) for number in range(start, min(start + PASSAGES_PER_DOCUMENT, count))]
        vectors = generator.normal(size=(len(chunks), DIMENSIONS))
        vectors /= numpy.linalg.norm(vectors, axis=1, keepdims=True)
        document = Document.objects.create(knowledge_base_id=base_id, name=f"{start}.txt", status="ready")
        upload = document.uploads.create(content=b"generated")
        indexer.publish(document, upload, Extracted("", chunks, ""), vectors.tolist(), "")


def timed_search(site: Site, base_id: int, query: str, expected: str) -> tuple[float, bool]:
    """Milliseconds, and whether the right passage came first."""
    started = time.perf_counter()
    response = site.api.post(f"/api/knowledge-base/{base_id}/search", json={"query": query})
    elapsed = time.perf_counter() - started
    return elapsed * 1000, any(expected in item["text"] for item in response.raise_for_status().json()["items"][:1])


def measure(site: Site, bases: dict[int, int], corpus: Corpus, rounds: int) -> None:
    small, large = bases
    timed_search(site, bases[large], "load the model", "")
    results = defaultdict(list)
    for round_number in range(rounds):
        for kind, query in corpus.queries(round_number).items():
            for size, base_id in bases.items():
                results[kind, size].append(timed_search(site, base_id, *query))
    print(f"| query | median at {small:,} | median at {large:,} | ratio | p95 at {large:,} | right passage first |")
    print("|---|---|---|---|---|---|")
    for kind in corpus.queries(0):
        low = statistics.median(elapsed for elapsed, _ in results[kind, small])
        times, right = zip(*results[kind, large], strict=True)
        high, p95 = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"| {kind} | {low:.0f} ms | {high:.0f} ms | {high / low:.1f} | {p95:.0f} ms | {sum(right)} of {rounds} |")
    print(f"\n{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passages", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=40)
    options = parser.parse_args()
    corpus = Corpus()
    with Site() as site:
        os.environ.update(site.env, DJANGO_SETTINGS_MODULE="config.settings")
        django.setup()
        bases = {}
        for size in (options.passages // 100, options.passages):
            bases[size] = site.create("knowledge-base", name=f"{size} passages", embeddingModel=MODEL)["id"]
            fill(bases[size], size, corpus)
        # What autovacuum does a minute after a large upload.
        site.sql("VACUUM ANALYZE")
        measure(site, bases, corpus, options.rounds)


if __name__ == "__main__":
    main()
