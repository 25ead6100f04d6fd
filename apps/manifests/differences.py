"""What differs between two snapshots, entry by entry, with no secret in it."""

import difflib
from dataclasses import dataclass
from typing import Any

from apps.manifests import references, yamltext

CONTEXT_LINES = 2


@dataclass(frozen=True)
class Change:
    # "+" adds the entry, "~" changes it, "-" deletes it.
    sign: str
    entry: str
    lines: list[str]


@dataclass(frozen=True)
class Outcome:
    changes: list[Change]
    notes: list[str]


def changes(before: dict[str, Any], after: dict[str, Any]) -> list[Change]:
    stored = references.find_hidden(before)
    before = references.replace_hidden(before, lambda place, secret: "(secret)")
    after = references.replace_hidden(
        after, lambda place, secret: "(secret)" if stored.get(place) == secret else "(new secret)"
    )
    found = []
    for section in [name for name in after if name != "version"]:
        old, new = _entries(before[section]), _entries(after[section])
        for key in sorted(old.keys() | new.keys()):
            # As text, because to Python 1 is true and the order of keys is nothing. Writing YAML is slow.
            if key in old and key in new and repr(old[key]) == repr(new[key]):
                continue
            was, now = _lines(old.get(key)), _lines(new.get(key))
            # A skill exists whether or not the file has settings for it.
            sign = "~" if (key in old and key in new) or section == "skills" else "+" if key in new else "-"
            if sign != "~" or was != now:
                found.append(Change(sign, f"{section}.{key}", _difference(was, now)))
    return found


def _entries(section: Any) -> dict[str, Any]:
    return section if isinstance(section, dict) else dict.fromkeys(section)


def _lines(entry: Any) -> list[str]:
    return yamltext.dump(entry).splitlines() if entry else []


def _difference(old: list[str], new: list[str]) -> list[str]:
    lines = list(difflib.unified_diff(old, new, n=CONTEXT_LINES, lineterm=""))[3:]
    return ["  …" if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in lines]
