"""A starter has a label, and a message, a call that serves when there is no model, or both.

In place of the call it may have a script: steps that are played as the agent's reply, with or without a model.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from apps.core import jsontext
from apps.core.step_references import STEP_ID, referenced_steps

MAX_STARTERS = 12
MAX_LABEL = 100
MAX_SIZE = 20_000
MAX_SCRIPT_STEPS = 30
TYPES: dict[str, type] = {"label": str, "message": str, "tool": str, "arguments": dict, "script": list}
STEP_TYPES: dict[str, type] = {"say": str, "tool": str, "arguments": dict, "id": str, "ifRefused": str}
SHOWN_TEXTS = ("label", "message", "say", "ifRefused")


@dataclass(frozen=True, slots=True)
class ScriptStep:
    say: str
    tool: str
    arguments: dict[str, Any]
    # By which later steps refer to the call's result.
    id: str
    # The script's last words if a rule or a person stops the call.
    if_refused: str

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Self:
        return cls(*(stored.get(key, kind()) for key, kind in STEP_TYPES.items()))


def tools_of(starter: dict[str, Any]) -> list[str]:
    return list(dict.fromkeys(part["tool"] for part in (starter, *starter.get("script", ())) if part.get("tool")))


def reworded(starter: dict[str, Any], reword: Callable[[str], str]) -> dict[str, Any]:
    """A copy in which `reword` has replaced each text that a person reads."""
    texts = {key: reword(starter[key]) for key in SHOWN_TEXTS if key in starter}
    if "script" in starter:
        return starter | texts | {"script": [reworded(step, reword) for step in starter["script"]]}
    return starter | texts


def check_starters(starters: Any) -> None:
    if not isinstance(starters, list) or len(starters) > MAX_STARTERS:
        raise ValidationError({"starters": _("Give a list of at most %d starters.") % MAX_STARTERS})
    for number, starter in enumerate(starters, 1):
        if problem := _problem(starter) or _script_problem(starter, starters[: number - 1]):
            message = _("Starter %(number)d: %(problem)s") % {"number": number, "problem": problem}
            raise ValidationError({"starters": message})


def _has_only(types: dict[str, type], given: Any) -> bool:
    return isinstance(given, dict) and all(isinstance(given[key], types.get(key, ())) for key in given)


def _problem(starter: Any) -> str:
    if not _has_only(TYPES, starter):
        return _("It can have only a label, a message and a tool (texts), arguments (an object) and a script (a list).")
    if not 0 < len(starter.get("label", "").strip()) <= MAX_LABEL:
        return _("It needs a label of at most %d characters.") % MAX_LABEL
    if not (starter.get("message", "").strip() or starter.get("tool") or starter.get("script")):
        return _("It needs a message, a tool or a script.")
    if starter.get("arguments") and not starter.get("tool"):
        return _("It has arguments but no tool.")
    try:
        size = len(jsontext.dumps(starter))
    except (TypeError, ValueError):
        return _("Its arguments must be plain JSON values.")
    return _("It is longer than %d characters.") % MAX_SIZE if size > MAX_SIZE else ""


def _script_problem(starter: dict[str, Any], earlier_starters: list[dict[str, Any]]) -> str:
    if not (script := starter.get("script")):
        return ""
    if starter.get("tool"):
        return _("It can have a tool or a script, but not both.")
    if any(other.get("script") and other["label"] == starter["label"] for other in earlier_starters):
        return _("Another script has the same label.")
    if len(script) > MAX_SCRIPT_STEPS:
        return _("A script has at most %d steps.") % MAX_SCRIPT_STEPS
    for number, step in enumerate(script, 1):
        if problem := _step_problem(step, {each.get("id") for each in script[: number - 1]}):
            return _("Step %(number)d: %(problem)s") % {"number": number, "problem": problem}
    return ""


def _step_problem(stored: Any, earlier_ids: set[str]) -> str:
    if not _has_only(STEP_TYPES, stored):
        return _("It can have only say, tool, id and ifRefused (texts), and arguments (a JSON object).")
    step = ScriptStep.of(stored)
    if not (step.tool or step.say.strip()):
        return _("It needs something to say, or a tool.")
    if not step.tool and (step.arguments or step.id or step.if_refused):
        return _("Without a tool, it can only say something.")
    if step.id and (step.id in earlier_ids or not re.fullmatch(STEP_ID, step.id)):
        return _("Its id must be unique, and have up to 40 ASCII letters, digits, hyphens or underscores.")
    if unknown := set(referenced_steps(step.arguments)) - earlier_ids:
        return _("It refers to %s, which is not the id of an earlier step.") % min(unknown)
    return ""
