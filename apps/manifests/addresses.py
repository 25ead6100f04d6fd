"""Fills variables into an entry's addresses and arguments, without making a secret readable."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic.alias_generators import to_camel

from apps.manifests import format, references
from apps.manifests.errors import Invalid, Place, Problem
from apps.servers.inline_secrets import SECRET
from apps.servers.secrecy.names import suggests_secret

E = TypeVar("E", bound=format.Entry)


def filled(entry: E, environment: Mapping[str, str], place: Place) -> E:
    """A variable that is named like a secret becomes one of a server's `inlineSecrets`, whatever its value looks like.

    Any other value is judged when the server is saved, as if it had been typed there.
    """
    problems: list[Problem] = []
    inline: dict[str, str] = dict(getattr(entry, "inline_secrets", {}))

    def value_of(name: str, text: str) -> str:
        # After [secret], the value is hidden with all that follows it.
        if not suggests_secret(name) or (isinstance(entry, format.Server) and SECRET in text.split(f"${{{name}}}")[0]):
            return environment.get(name, "")
        if not isinstance(entry, format.Server):
            raise ValueError(f"This is stored readable, and the variable {name} is named like a secret.")
        if inline.setdefault(name, f"${{{name}}}") != f"${{{name}}}":
            raise ValueError(f"The variable {name} has the name of one of the inlineSecrets. Rename one of them.")
        return f"[secret:{name}]"

    def fill(text: Any, at: Place) -> Any:
        if isinstance(text, list):
            return [fill(item, (*at, index)) for index, item in enumerate(text)]
        try:
            values = {name: value_of(name, text) for name in set(references.names_in(text))}
            return references.resolve(text, values, is_address=True)
        except references.Unset as variable:
            problems.append(Problem(at, f"Set the environment variable {variable}, or write $${{ for a plain ${{."))
        except ValueError as error:
            problems.append(Problem(at, str(error)))
        return text

    changes = {name: fill(text, (*place, to_camel(name))) for name, text in entry if text and name in format.ADDRESSES}
    if problems:
        raise Invalid(*problems)
    return entry.model_copy(update=changes | ({"inline_secrets": inline} if inline else {}))
