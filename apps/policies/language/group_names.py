"""What a new name for a group means to a condition.

A name that stands plainly is rewritten. Then each part of the condition that needs no call is evaluated for a member
before and after, so no way of naming a group has to be foreseen.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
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

    @property
    def searched_by(self) -> str | None:
        """The `in`, `exists` or the like whose list it is. Neither its order nor the list itself goes any further."""
        whole = self.parent.node if self.parent else None
        is_search = whole and whole.form in (Form.LOOP, Form.OPERATOR) and whole.name in (*QUANTIFIERS, "in")
        return whole.name if whole and is_search and self.node is whole.parts[1 if whole.name == "in" else 0] else None

    def value(self, groups: Collection[str]) -> Any:
        """In a loop, all its values. None if it fails."""
        source = self.node.text
        for loop in reversed(self.loops):
            source = f"({loop.parts[0].text}).map({loop.parts[1].name}, {source})"
        try:
            return compile_condition(source).value(Facts.only(user_groups=sorted(groups)))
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
    # A member, and someone else, for whom the rewriting alone must change nothing.
    samples = [([old], [new]), (["\0"], ["\0"])]
    if any(part.node.key == "groups" and part.searched_by is None for part in before):
        # The copies fill the positions that it might read.
        samples += [([old] * 4, [new] * 4), *(([*others, old], [*others, new]) for others in memberships)]
    is_singled_out = any(node.may_single_out(old, new) for node in tree.walk() if node not in plain)
    for was, now in zip(before, after, strict=True):
        if was.facts or was.node.form is Form.LITERAL or was.searched_by in QUANTIFIERS:
            continue
        for groups, renamed_groups in samples:
            is_call_free_to_name = not is_singled_out and groups != renamed_groups
            if _matters(was, was.value(groups), now.value(renamed_groups), is_call_free_to_name):
                raise WouldChange
    return rewritten


def depends_on(source: str, name: str) -> bool:
    """Whether the condition tells this group from one that it has not heard of."""
    try:
        return renamed(source, name, UNHEARD_OF) != source
    except WouldChange:
        return True


def _matters(part: Part, before: Any, after: Any, is_call_free_to_name: bool) -> bool:
    """Whether a difference in this part's value could change the result."""
    if before == after:
        return False
    if part.parent is None or bool in (types := _types(before) | _types(after)):
        return True
    # In `args.team in user.groups` the call names the group, and goes on doing so.
    if is_call_free_to_name and types == {str} and part.parent.facts == {"args"}:
        return False
    # Otherwise its parent is evaluated too, and will show any difference.
    return bool(part.parent.facts)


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
        return set(), {node.name} & {"args", "agent", "tool", "trail", "now"}
    needed, facts = set(), {"user"} if node.key == "name" and node.parts[0].is_variable("user") else set()
    for index, part in enumerate(node.parts):
        more_loops, more_facts = _reads(part, (*loops, node) if node.form is Form.LOOP and index else loops)
        needed, facts = needed | more_loops, facts | more_facts
    return needed, facts


def _types(value: Any) -> set[type]:
    return set().union(*map(_types, value)) if isinstance(value, list) else {type(value)}
