"""What masking costs a result, in processor time, with `secrets` alone and with all four kinds."""

import base64
import inspect
import json
import random
import time
import typing
from pydoc_data.topics import topics

from apps.core.results import text_result
from benchmarks.parts import payloads
from benchmarks.parts.masks import Kind, loop, masker_for
from benchmarks.parts.meters import report
from tests.masking import samples

SIZE = 100_000
MASKERS = [masker_for(["secrets"]), masker_for(Kind.values)]
chance = random.Random(1)


def filled(make):
    pieces, size = [], 0
    while size < SIZE:
        pieces.append(make())
        size += len(pieces[-1].encode())
    return text_result("".join(pieces))


def mixed(*pieces):
    return filled(lambda: chance.choice(pieces))


def rows(**more):
    table = [payloads.row(chance) | {name: make() for name, make in more.items()} for _ in range(250)]
    table = json.loads(json.dumps(table).replace("@", " at "))
    return text_result(json.dumps(table)) | {"structuredContent": {"rows": table}}


def ordinary():
    code = inspect.getsource(typing)[:SIZE]
    return {
        "prose": text_result("".join(topics.values())[:SIZE]),
        "code": text_result(code),
        "code with ten keys": text_result("\n".join([code, samples.private_key(), *list(samples.KEYS.values())[:9]])),
        "JSON rows, as text and structured": rows(),
        "times, amounts and measurements": filled(
            lambda: f"{chance.randrange(17 * 10**14, 19 * 10**14)},{chance.randrange(10**6) / 100},{chance.random()}\n"
        ),
        "Chinese, Russian and emoji": mixed("采购订单已批准，", "доставка ", "Zürich ", "🙂", "2030年"),
        "base64": text_result(base64.b64encode(chance.randbytes(SIZE * 3 // 4)).decode()),
    }


def dense():
    return {
        "JSON rows with an address in each": {
            "rows": [payloads.row(chance) | {"to": "a@example.org"} for _ in range(500)]
        },
        "JSON rows with a card in each, as a number": rows(card=lambda: int(samples.card())),
        "only random ids of 16 digits": filled(lambda: f"{chance.randrange(10**15, 10**16)}\n"),
        "hostile: beginnings of keys": mixed("sk-proj-", "AIza", "eyJ", ".", "-", " ", "ilk_", "a" * 9, "SG.", "ghp_"),
        "hostile: backslashes and at signs": mixed("\\" * 50, "a@", "u00e9", "-" * 9, '"', "a" * 30),
        "hostile: only armour": mixed("-----BEGIN PRIVATE KEY-----\n", "-----END PRIVATE KEY-----\n", "a1B" * 7),
        "hostile: only beginnings of accounts": mixed("DE12 ", "4111 ", "FR76 "),
        "hostile: only keys": mixed(samples.KEYS["AWS"] + " "),
        "hostile: only addresses": mixed("a@b.cd "),
    }


async def seconds_for(masker, result, repeats):
    """The least of five rounds, after one that lets RE2 build its states."""
    rounds = []
    for _ in range(6):
        began = time.thread_time()
        for _ in range(repeats):
            await masker.masked(result)
        rounds.append((time.thread_time() - began) / repeats)
    return min(rounds[1:])


def main():
    for name, result in (ordinary() | dense()).items():
        size = len(payloads.encoded(result))
        costs = [loop.run(seconds_for(masker, result, 2)) * 1000 * SIZE / size for masker in MASKERS]
        report(f"100 kB of {name}", "{:.2f} ms and {:.2f} ms".format(*costs), "< 1 ms", max(costs) < 1)
    costs = [loop.run(seconds_for(masker, text_result("Order 1001 is paid."), 1000)) * 1e6 for masker in MASKERS]
    report("a result of one sentence", "{:.1f} µs and {:.1f} µs".format(*costs), "< 5 µs for secrets", costs[0] < 5)
