"""Calls' arguments and results of the kinds that real tools have: ids, figures, hex, prose and Chinese."""

import json
import random
import re
import uuid
from pathlib import Path

ROOT = Path(__file__).parents[2]
WORDS = re.findall(r"[A-Za-z]+[,.]?", " ".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md"))))
PHRASES = re.findall(r"[一-鿿]+", " ".join(each.read_text() for each in sorted(ROOT.glob("config/locale/**/*.po"))))


def dumps(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def prose(dice, words):
    return " ".join(dice.choices(WORDS, k=words))


def order(dice):
    lines = [{"sku": f"SKU-{dice.randrange(10**5):05}", "price": dice.randrange(10**6) / 100} for _ in range(3)]
    arguments = {"order_id": f"PO-{dice.randrange(10**7):07}", "amount": dice.randrange(5000)}
    return arguments, dumps({"id": str(uuid.UUID(int=dice.getrandbits(128))), "lines": lines})


def commits(dice):
    return {"branch": prose(dice, 1)}, "\n".join(f"{dice.randbytes(20).hex()} {prose(dice, 5)}" for _ in range(3))


def article(dice):
    return {"query": prose(dice, 4)}, prose(dice, int(dice.lognormvariate(4, 0.8)))


def chinese(dice):
    return {"关键词": dice.choice(PHRASES)}, "，".join(dice.choices(PHRASES, k=dice.randrange(5, 30)))


def payloads(seed=None):
    """Yields `(arguments, result)` as JSON text, without end."""
    dice = random.Random(seed)
    while True:
        arguments, text = dice.choice([order, commits, article, chinese])(dice)
        yield dumps(arguments), dumps({"content": [{"type": "text", "text": text}]})
