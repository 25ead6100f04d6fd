"""The name that someone probably meant."""

import difflib
from collections.abc import Collection


def closest(name: str, known: Collection[str], *, likeness: float = 0.7) -> str:
    """Capitals and underscores make no difference."""
    plain = {each.lower().replace("_", ""): each for each in known}
    matches = difflib.get_close_matches(name.lower().replace("_", ""), plain, n=1, cutoff=likeness)
    return plain[matches[0]] if matches else ""
