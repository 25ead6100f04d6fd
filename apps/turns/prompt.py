"""What a turn is asked to do."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from django.utils.text import Truncator

from apps.core import jsontext
from apps.turns.models import Message
from apps.uploads.actions import NewFile
from apps.uploads.files import File

MAX_MESSAGE_CHARACTERS = 200_000
AUTOMATIC_TITLE_LENGTH = 60


@dataclass(frozen=True, slots=True)
class Prompt:
    """A message or a server's prompt for the model, a `call` ({tool, arguments}) made directly, or a script to play."""

    text: str = ""
    call: dict[str, Any] | None = None
    # The turn whose message this one rewords.
    edit_of: UUID | None = None
    # The label of one of the agent's starters.
    script: str = ""
    # {name, arguments}
    server_prompt: dict[str, Any] | None = None
    # What the answer must fit. `output_schemas.check` has passed it.
    output_schema: dict[str, Any] | None = None
    # Added to the agent's own, for this turn.
    instruction: str = ""
    # The sender's attachments by id, or what `uploads.actions.read` has made of some bytes.
    files: tuple[UUID | NewFile, ...] = ()

    @property
    def asks_model(self) -> bool:
        return not (self.call or self.script)

    @property
    def typed(self) -> dict[str, Any]:
        """What the person asks of the gateway themselves, as their message and its block keep it."""
        return {name: asked for name, asked in (("call", self.call), ("prompt", self.server_prompt)) if asked}

    @property
    def directions(self) -> dict[str, Any]:
        """What the model is told beside the message, as the message's data keeps it. It is not the person's words."""
        told = {"instruction": self.instruction, Message.UNTRUSTED: True} if self.instruction else {}
        return told if self.output_schema is None else told | {"outputSchema": self.output_schema}

    def directed_like(self, opening: Message) -> "Prompt":
        schema, instruction = opening.data.get("outputSchema"), opening.data.get("instruction", "")
        return replace(self, output_schema=schema, instruction=instruction)

    def as_text(self) -> str:
        asked = self.call or self.server_prompt
        return f"/{name_of(asked)} {jsontext.dumps(asked['arguments'])}" if asked else self.text

    def as_title(self, files: list[File]) -> str:
        asked = self.call or self.server_prompt
        title = name_of(asked) if asked else " ".join(self.text[:1000].split()) or (files[0].name if files else "")
        return Truncator(jsontext.storable(title)).chars(AUTOMATIC_TITLE_LENGTH)


def name_of(asked: dict[str, Any]) -> str:
    """That of a direct call's tool, or of a server's prompt."""
    return asked.get("tool") or asked["name"]
