"""The values of arguments and results, each with its dotted path. A path passes through lists."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from apps.core import jsontext
from apps.core.results import Result
from apps.servers.tool_flow import EVERYTHING, MAX_PATH_LENGTH


class Leaf(NamedTuple):
    path: str
    text: str
    # It is an object's key, and its path is the object's.
    is_key: bool = False


def leaves(value: Any, path: str = "") -> Iterator[Leaf]:
    """All but nulls and empty texts."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield Leaf(path, key, is_key=True)
            yield from leaves(item, _joined(path, key))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    elif value is not None and value != "":
        yield Leaf(path, str(value) if isinstance(value, str) or type(value) is int else jsontext.canonical(value))


def under(value: Any, wanted: str, *, broadly: bool = False, path: str = "") -> Iterator[Leaf]:
    """`broadly` is for targets, where missing one is the danger: it takes all that a lenient server might read."""
    if not wanted or (wanted == EVERYTHING and not path):
        yield from leaves(value, path)
    elif isinstance(value, list):
        for item in value:
            yield from under(item, wanted, broadly=broadly, path=path)
    elif isinstance(value, dict):
        for key, item in value.items():
            if (rest := _after(wanted, key, broadly)) is not None:
                yield from under(item, rest, broadly=broadly, path=_joined(path, key))
    elif broadly:
        yield from leaves(value, path)


def contents(result: Result) -> list[Any]:
    """What a result's paths start from: its structured content, or else its text blocks, parsed if they are JSON."""
    structured = result.get("structuredContent")
    # MCP SDKs wrap a result that is not an object as {"result": …}.
    if isinstance(structured, dict) and list(structured) == ["result"]:
        return [_parsed(structured["result"]), structured]
    if structured is not None:
        # A text block beside it may be a mail's body that only poses as JSON.
        return [structured]
    return [_parsed(block.get("text")) for block in result.get("content") or () if block.get("type") == "text"]


def _parsed(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError):
            return jsontext.loads(value)
    return value


def _after(wanted: str, key: str, broadly: bool) -> str | None:
    """What is left of a path beyond this key, which may itself hold dots. None if it leads elsewhere."""
    first, _, rest = wanted.partition(".")
    if first == EVERYTHING:
        return rest
    length = key.count(".") + 1
    names = wanted.split(".", length)
    start = ".".join(names[:length])
    if start == key or (broadly and start.casefold() == key.casefold()):
        return "".join(names[length:])
    # Some servers read {"message.to": …} as {"message": {"to": …}}.
    return "" if broadly and key.casefold().startswith(f"{wanted.casefold()}.") else None


def _joined(path: str, key: str) -> str:
    """Cut, because each value below a huge key would otherwise have its own copy of it."""
    return (f"{path}.{key}" if path else key)[: MAX_PATH_LENGTH + 1]
