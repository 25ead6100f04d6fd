"""Whether a change of one fact could make a condition stop matching, whatever else it reads."""

from typing import NamedTuple

from apps.policies.language.syntax import Form, Node


class Shift(NamedTuple):
    """A fact turns true or false: `tool.readOnly` itself, or whether a `word` is in `tool.labels`."""

    variable: str
    field: str
    to: bool
    word: str | None = None

    def may_undo(self, node: Node, wanted: bool | None) -> bool:
        """`wanted` is the value of `node` that helps the rule to match, and None where that cannot be told."""
        if self._is_in_variable(node):
            return node.key == self.field and wanted != self.to
        operator = node.name if node.form is Form.OPERATOR else None
        if operator == "in" and node.parts[0].form is Form.LITERAL and self._is_in_variable(node.parts[1]):
            return (node.parts[1].key, node.parts[0].value) == (self.field, self.word) and wanted != self.to
        if operator == "!" and wanted is not None:
            wanted = not wanted
        elif operator not in ("&&", "||"):
            wanted = None
        return node.is_variable(self.variable) or any(self.may_undo(part, wanted) for part in node.parts)

    def _is_in_variable(self, node: Node) -> bool:
        return node.key is not None and node.parts[0].is_variable(self.variable)
