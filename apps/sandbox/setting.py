"""What makes a `sandbox` setting valid, wherever it was typed."""

from collections.abc import Callable
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from apps.core.invisibles import OUT_OF_LINE, escaped
from apps.sandbox.hosts import HostPattern

MAX_ENTRIES = 200
MAX_PATH_LENGTH = 1000
MAX_QUOTED = 80


def normalised(given: Any) -> dict[str, Any]:
    """The setting as it is stored."""
    if not isinstance(given, dict) or given.keys() - {*PROBLEMS, "off"}:
        raise ValidationError(_("Give an object with no other keys than paths, readPaths, hosts and off."))
    errors = [
        ValidationError(f"{key}: {problem}")
        for key in PROBLEMS
        if key in given and (problem := list_problem(key, given[key]))
    ]
    if not isinstance(given.get("off", False), bool):
        errors.append(ValidationError(_("Give true or false for off.")))
    if errors:
        raise ValidationError(errors)
    lists = {key: list(dict.fromkeys(map(str.strip, given[key]))) for key in PROBLEMS if key in given}
    return lists | ({"off": True} if given.get("off") else {})


def list_problem(key: str, entries: Any) -> str | None:
    if not isinstance(entries, list) or len(entries) > MAX_ENTRIES or not all(isinstance(e, str) for e in entries):
        return _("Give a list of at most %(count)d texts.") % {"count": MAX_ENTRIES}
    return next(filter(None, (PROBLEMS[key](entry.strip()) for entry in entries)), None)


def _path_problem(path: str) -> str | None:
    if len(path) > MAX_PATH_LENGTH:
        message = _("“%(entry)s” is longer than %(length)d characters.")
    elif OUT_OF_LINE.search(path):
        message = _("“%(entry)s” holds an invisible character.")
    elif not path.startswith("/"):
        message = _("“%(entry)s” is not a full path. Begin it with /, as in /srv/reports.")
    elif "*" in path:
        message = _("“%(entry)s” has a *, which matches nothing here. Name the folder, which covers all below it.")
    else:
        return None
    return message % {"entry": _quotable(path), "length": MAX_PATH_LENGTH}


def _host_problem(host: str) -> str | None:
    if HostPattern.of(host):
        return None
    message = _(
        "“%(entry)s” is not a host. Give a name or an address in ASCII, with no scheme and no path, "
        "such as example.com, *.example.com or example.com:443."
    )
    return message % {"entry": _quotable(host)}


def _quotable(entry: str) -> str:
    return escaped(entry[:MAX_QUOTED]) + "…" * (len(entry) > MAX_QUOTED)


PROBLEMS: dict[str, Callable[[str], str | None]] = {
    "paths": _path_problem,
    "readPaths": _path_problem,
    "hosts": _host_problem,
}
