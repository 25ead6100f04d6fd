"""How a step of a plan or a script names an earlier step's result: `${s1}`, or `${s1.items.0}` for a part of it."""

import re
from collections.abc import Iterator
from typing import Any

STEP_ID = r"[A-Za-z0-9_-]{1,40}"
# `$${…}` is the escape for a literal `${…}`.
REFERENCE = re.compile(rf"\$(?P<escaped>\$)?\{{(?P<step>{STEP_ID})(?P<path>(?:\.[^.\[\]{{}}]+|\[\d{{1,9}}\])*)\}}")


def referenced_steps(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from (reference["step"] for reference in REFERENCE.finditer(value) if not reference["escaped"])
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from referenced_steps(item)
