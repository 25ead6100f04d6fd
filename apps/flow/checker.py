"""Which of a call's values need vouching for, and which of those nobody has. Nothing here reads the database."""

from collections.abc import Container, Iterable, Iterator
from typing import Any

from apps.flow import paths, values
from apps.flow.objections import Fault, Objection
from apps.servers.tool_flow import Flow, Voucher

MAX_DOUBTS = 500


def doubts(flow: Flow, arguments: dict[str, Any]) -> list[Objection]:
    """What would stand against a call in an untrusted conversation in which nothing is vouched for."""
    if not flow.checks_calls:
        return []
    if flow.is_stale or flow.vouched_by is Voucher.NOBODY:
        return [Objection(Fault.STALE if flow.is_stale else Fault.NOBODY)]
    found: dict[str, Objection] = {}
    for doubt in _each_doubt(flow, arguments):
        found.setdefault(doubt.value, doubt)
        if len(found) > MAX_DOUBTS:
            return [Objection(Fault.TOO_MANY)]
    return list(found.values())


def unvouched(doubted: Iterable[Objection], words: Iterable[str], digests: Container[str] = ()) -> list[Objection]:
    """Less those that the person's words name, and those whose `values.digest` something else vouches for."""
    messages = list(map(values.Words, words))

    def is_vouched(value: str) -> bool:
        return values.digest(value) in digests or any(message.names(value) for message in messages)

    return [doubt for doubt in doubted if not (doubt.value and is_vouched(doubt.value))]


def _each_doubt(flow: Flow, arguments: dict[str, Any]) -> Iterator[Objection]:
    targets = set()
    for wanted in flow.targets or ():
        for leaf in paths.under(arguments, wanted, broadly=True):
            # Most keys are a schema's own words, but {"bob@example.org": "editor"} names someone.
            if not leaf.is_key or values.is_address(leaf.text):
                targets.add(leaf.text)
                yield from (Objection(Fault.TARGET, leaf.path, each) for each in values.targets_in(leaf.text))
    if flow.targets and not targets:
        yield Objection(Fault.NO_TARGET)
    for leaf in paths.leaves(arguments):
        if leaf.text not in targets:
            yield from (Objection(Fault.LINK, leaf.path, link) for link in values.links_in(leaf.text))
