"""What a condition is checked against, and whether the names in it are the names of anything."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from apps.core.models import CODE_LENGTH, validate_code
from apps.core.spelling import closest
from apps.policies.language.hosts import url_host


class Meaning(Enum):
    """What a text is the name of."""

    GROUP = auto()
    AGENT = auto()
    TOOL = auto()
    LABEL = auto()
    HOST = auto()
    LOWER_CASE = auto()
    UPPER_CASE = auto()


@dataclass(frozen=True, slots=True)
class Finding:
    text: str
    # It is surely wrong. Otherwise it only may be.
    refuses: bool = True


@dataclass(frozen=True, slots=True)
class CoveredTool:
    name: str
    wire_name: str = ""
    # Empty for a tool that has not been discovered.
    schema: Any = None
    is_guarded: bool = False


@dataclass(frozen=True, slots=True)
class Surroundings:
    """Where the groups, agents or labels are None, nothing is said about their names."""

    tools: Sequence[CoveredTool] = ()
    # The rule's tool name has a *, so it may be meant for tools that are still to come.
    is_pattern: bool = False
    groups: Collection[str] | None = None
    # Their names, by code.
    agents: Mapping[str, str] | None = None
    labels: Collection[str] | None = None

    @property
    def lacks_guarded_tools(self) -> bool:
        return bool(self.tools) and not any(tool.is_guarded for tool in self.tools)

    def findings(self, meaning: Enum, name: str) -> Iterator[Finding]:
        """About a text that is compared with something of this meaning."""
        match meaning:
            case Meaning.GROUP if self.groups is not None and name not in self.groups:
                missing = _("There is no group named “%s”.") % name
                if twin := next((group for group in self.groups if group.casefold() == name.casefold()), None):
                    yield Finding(f"{missing} {write(quoted(twin))}")
                else:
                    yield Finding(_guessing(missing, name, self.groups), refuses=False)
            case Meaning.AGENT if name not in (self.agents or ()):
                yield from self._about_agent(name)
            case Meaning.TOOL if self.tools and all(tool.name != name for tool in self.tools):
                if own := next((tool.name for tool in self.tools if tool.wire_name == name), None):
                    yield Finding(_("tool.name leaves out the server's code. Write %s instead.") % quoted(own))
                else:
                    missing = _("This rule covers no tool named “%s”.") % name
                    yield Finding(_guessing(missing, name, {tool.name for tool in self.tools}), refuses=False)
            case Meaning.LABEL if name != name.lower():
                missing = _("No tool has the label “%s”.") % name
                yield Finding(f"{missing} {write(quoted(name.lower()))}")
            case Meaning.LABEL if self.labels is not None and name not in self.labels:
                yield Finding(_guessing(_("No tool has the label “%s”.") % name, name, self.labels), refuses=False)
            case Meaning.HOST if name and (host := _host_in(name)) != name:
                never = _("“%s” can never match, because a domain or host is given bare, in lower-case ASCII.") % name
                yield Finding(f"{never} {write(quoted(host or 'corp.example'))}")
            case Meaning.LOWER_CASE | Meaning.UPPER_CASE:
                cased = (name.encode().lower() if meaning is Meaning.LOWER_CASE else name.encode().upper()).decode()
                if cased != name:
                    never = _("“%s” can never match a text whose case was changed.") % name
                    yield Finding(f"{never} {write(quoted(cased))}")

    def _about_agent(self, name: str) -> Iterator[Finding]:
        for code, known in (self.agents or {}).items():
            if name.casefold() in (known.casefold(), code.casefold()):
                wrong = _("agent.code is an agent's code, and the code of the agent %(agent)s is not “%(name)s”.")
                yield Finding(f"{wrong % {'agent': known, 'name': name}} {write(quoted(code))}")
                return
        if not _is_code(name):
            yield Finding(_("“%s” cannot be an agent's code. Write the code that the agent's page shows.") % name)
        elif self.agents is not None:
            yield Finding(_guessing(_("No agent has the code “%s”.") % name, name, self.agents), refuses=False)


def write(better: str) -> str:
    return _("Write %s instead.") % better


def quoted(value: Any) -> str:
    """JSON's texts, numbers and lists are CEL's too."""
    return json.dumps(value, ensure_ascii=False)


def _guessing(sentence: str, name: str, known: Collection[str]) -> str:
    guess = closest(name, known)
    return " ".join([sentence, _("Did you mean %s?") % quoted(guess)]) if guess else sentence


def _is_code(text: str) -> bool:
    try:
        validate_code(text)
    except ValidationError:
        return False
    return len(text) <= CODE_LENGTH


def _host_in(text: str) -> str:
    for url in (text, f"https://{text}", f"https://[{text}]"):
        with suppress(ValueError):
            return url_host(url)
    return ""
