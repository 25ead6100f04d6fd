"""Which values a result vouches for: those of its trusted fields, less what the model put there itself."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import Any
from urllib.parse import unquote

from apps.core.results import Result
from apps.flow import paths, values
from apps.servers.tool_flow import EVERYTHING, Flow

# Of one call's result, or its arguments. Values beyond these vouch for nothing.
MAX_VALUES = 2000
MAX_VALUE_LENGTH = 2000
# Values repeat, so more are read than kept.
MAX_READ = 10 * MAX_VALUES

_PIECE = re.compile(r"[^\W_]+")


def vouched(flow: Flow, arguments: dict[str, Any], result: Result) -> dict[str, str]:
    """The digest of each value, with the trusted path that holds it."""
    found: dict[str, str] = {}
    for wanted, text in islice(_trusted(flow, result), MAX_READ):
        if len(text) <= MAX_VALUE_LENGTH and len(found) < MAX_VALUES:
            found.setdefault(text, wanted)
    sent = list(paths.leaves(arguments)) if found else []
    pieces = {piece for leaf in sent for piece in _pieces_and_whole(leaf.text)}
    # A calculator is right about everything, and gives any number that it is asked for.
    may_calculate = any(values.is_number(leaf.text) for leaf in sent)
    return {
        values.digest(text): wanted
        for text, wanted in found.items()
        if not (_is_echo(text, pieces) or (may_calculate and wanted == EVERYTHING and values.is_number(text)))
    }


def written(arguments: dict[str, Any]) -> set[str]:
    """The digests of what a call with effects may store, and so make a trusted field hold later."""
    texts = (leaf.text for leaf in paths.leaves(arguments) if not leaf.is_key and len(leaf.text) <= MAX_VALUE_LENGTH)
    return {values.digest(text) for text in islice(texts, MAX_VALUES) if not values.is_short(text)}


def _trusted(flow: Flow, result: Result) -> Iterator[tuple[str, str]]:
    contents = paths.contents(result)
    for wanted in sorted(flow.trusted_fields, key=lambda path: path == EVERYTHING):
        for content in contents:
            yield from ((wanted, leaf.text) for leaf in paths.under(content, wanted))


def _is_echo(text: str, sent: set[str]) -> bool:
    """A tool may hand back what it was sent in another case, spaced or encoded anew, cut, or put together."""
    *pieces, whole = _pieces_and_whole(text)
    return whole in sent or sent.issuperset(piece for piece in pieces if piece not in ("http", "https", "www"))


def _pieces_and_whole(text: str) -> list[str]:
    pieces = _PIECE.findall(unicodedata.normalize("NFKC", unquote(text)).casefold())
    return [*pieces, "".join(pieces)]
