"""Documents and tables of a megabyte. They are seeded, so the client and the upstream make the same ones."""

import json
import random
from functools import cache

SIZE = 1_000_000
VARIANTS = 6
PLAIN = """the of and to in that is was for with as on by at from this it not are be have which their will would after
    before invoice supplier delivery warehouse contract quarter approved overdue shipment customer payment account
    schedule reviewed estimate balance inspection forecast agreement renewal freight deposit colleague"""
UNUSUAL = """Zürich façade naïve São Kraków €1,250 £90 — … 采购订单 已批准 請求書 доставка 🙂 📦 isn't 12.5% R&D <b>
    C:\\reports\\2026 https://example.com/orders?page=2 ana@example.com PO-48213"""
WORDS = PLAIN.split() * 6 + UNUSUAL.split()


def sentence(chance):
    words = " ".join(chance.choices(WORDS, k=chance.randint(4, 22))).capitalize()
    return chance.choice(["{}.", "{}.", "{}.", "{}?", '"{}," she wrote.', "\t- {};"]).format(words)


def paragraph(chance):
    return " ".join(sentence(chance) for _ in range(chance.randint(1, 6))) + chance.choice(["\n", "\n\n", "\r\n"])


def row(chance):
    return {
        "id": chance.randrange(10**9),
        "order": f"PO-{chance.randrange(10**6):06}",
        "status": chance.choice(["open", "approved", "shipped", "cancelled"]),
        "total": round(chance.lognormvariate(5, 2), 2),
        "paid": chance.random() < 0.6,
        "note": sentence(chance) if chance.random() < 0.5 else None,
        "tags": chance.sample(WORDS, chance.randint(0, 3)),
        "address": {"city": chance.choice(WORDS), "floor": chance.randint(-2, 40)},
    }


def encoded(value, variant=0):
    """Some programs escape what is not ASCII, and some do not."""
    return json.dumps(value, ensure_ascii=variant % 2 == 1, separators=(",", ":")).encode()


def _megabyte_of(make, variant):
    chance, pieces, size = random.Random(f"{make.__name__} {variant}"), [], 0
    while size < SIZE:
        pieces.append(make(chance))
        size += len(encoded(pieces[-1], variant))
    return pieces


@cache
def document(variant):
    return "".join(_megabyte_of(paragraph, variant))


@cache
def table(variant):
    return _megabyte_of(row, variant)


@cache
def as_json(make, variant):
    return encoded(make(variant), variant)


def digest(content):
    """What the upstream answers to an upload. It is cheap, and still differs if a part was lost."""
    return f"{len(content)} {json.dumps(content[:: len(content) // 50])}"
