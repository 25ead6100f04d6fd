"""What a new name for a group means to a condition.

A name that stands plainly is rewritten. Then each part of the condition that needs no call is evaluated for a member
before and after, so no way of naming a group has to be foreseen.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from apps.policies.conditions import ConditionError, Facts, compile_condition
from apps.policies.language.inference import Inference
from apps.policies.language.surroundings import Surroundings, quoted
from apps.policies.language.syntax import QUANTIFIERS, Form, Node, edited, parse

# No group can have this name, so a condition treats it as it does any group that it has not heard of.
UNHEARD_OF = "\0" * 8


class WouldChange(Exception):
    """No rewriting of names keeps the condition's result."""


@dataclass(frozen=True, slots=True)
class Part:
    node: Node
    parent: "Part | None"
    # Those whose variables it can read, from the outermost.
    loops: tuple[Node, ...]
    # What it reads besides `user.groups`.
    facts: frozenset[str]

    def value(self, groups: Collection[str]) -> Any:
        """In a loop, all its values. None if it fails."""
        source = self.node.text
        for loop in reversed(self.loops):
            source = f"({loop.parts[0].text}).map({loop.parts[1].name}, {source})"
        try:
            return compile_condition(source).value(Facts({}, "", sorted(groups), "", "", False, datetime.now(UTC)))
        except ConditionError:
            return None


def renamed(source: str, old: str, new: str, memberships: Collection[Collection[str]] = ()) -> str:
    """`memberships` are the other groups of each member. They matter to a condition that reads positions."""
    tree = parse(source) if "user" in compile_condition(source).uses else None
    if tree is None:
        return source
    try:
        plain = Inference(tree, Surroundings()).group_names
        rewritten = _replaced(source, plain, old, new)
        # A condition that already has the new name is meant for this group, as it would be for a new one.
        before, after = _parts(_replaced(source, plain, new, old)), _parts(rewritten)
    except RecursionError:
        raise WouldChange from None
    samples = [([old], [new]), (["\0"], ["\0"])]
    if any(part.node.key == "groups" and not _is_only_searched(part) for part in before):
        # The copies fill the positions that it might read.
        samples += [([old] * 4, [new] * 4), *(([*others, old], [*others, new]) for others in memberships)]
    is_singled_out = any(node.may_single_out(old, new) for node in tree.walk() if node not in plain)
    for was, now in zip(before, after, strict=True):
        if was.facts or _is_only_searched(was, by=(Form.LOOP,)) or was.node.form is Form.LITERAL:
            continue
        # Where a value meets the call, or is the result, any difference shows. Elsewhere only a test's does.
        met = was.parent.facts if was.parent else frozenset(["result"])
        for groups, renamed_groups in samples:
            one, other = was.value(groups), now.value(renamed_groups)
            types = _types(one) | _types(other)
            if one == other or not (met or bool in types):
                continue
            # In `args.team in user.groups` the call names the group, and goes on doing so.
            if types != {str} or met != {"args"} or is_singled_out or groups == renamed_groups:
                raise WouldChange
    return rewritten


def depends_on(source: str, name: str) -> bool:
    """Whether the condition tells this group from one that it has not heard of."""
    try:
        return renamed(source, name, UNHEARD_OF) != source
    except WouldChange:
        return True


def _replaced(source: str, literals: Collection[Node], old: str, new: str) -> str:
    return edited(source, ((node.start, node.end, quoted(new)) for node in literals if node.value == old))


def _parts(source: str) -> list[Part]:
    tree = parse(source)
    return list(_parts_within(tree, None, ())) if tree else []


def _parts_within(node: Node, parent: Part | None, loops: tuple[Node, ...]) -> Iterator[Part]:
    needed, facts = _reads(node, loops)
    yield (part := Part(node, parent, tuple(loop for loop in loops if loop in needed), frozenset(facts)))
    if node.form is Form.LOOP:
        yield from _parts_within(node.parts[0], part, loops)
        for body in node.parts[2:]:
            yield from _parts_within(body, part, (*loops, node))
    elif not (node.key and node.parts[0].form is Form.VARIABLE):
        for each in node.parts:
            yield from _parts_within(each, part, loops)


def _reads(node: Node, loops: tuple[Node, ...]) -> tuple[set[Node], set[str]]:
    """The loops whose variables it needs, and the facts other than the user's groups."""
    if node.form is Form.VARIABLE:
        for depth, loop in reversed(list(enumerate(loops))):
            if loop.parts[1].name == node.name:
                needed, facts = _reads(loop.parts[0], loops[:depth])
                return needed | {loop}, facts
        return set(), {node.name} & {"args", "agent", "tool", "now"}
    needed, facts = set(), {"user"} if node.key == "name" and node.parts[0].is_variable("user") else set()
    for index, part in enumerate(node.parts):
        more_loops, more_facts = _reads(part, (*loops, node) if node.form is Form.LOOP and index else loops)
        needed, facts = needed | more_loops, facts | more_facts
    return needed, facts


def _is_only_searched(part: Part, by: Sequence[Form] = (Form.LOOP, Form.OPERATOR)) -> bool:
    """It is the list of an `in`, `exists` or the like, so neither its order nor the list itself goes any further."""
    if part.parent is None or (whole := part.parent.node).form not in by:
        return False
    return whole.name in (*QUANTIFIERS, "in") and part.node is whole.parts[whole.name == "in"]


def _types(value: Any) -> set[type]:
    return set().union(*map(_types, value)) if isinstance(value, list) else {type(value)}
