"""Reads the `messages` of a chat completion."""

from dataclasses import dataclass
from typing import Any

from apps.openai_api import file_parts
from apps.openai_api.errors import invalid
from apps.openai_api.file_parts import FilePart
from apps.turns.models import Message
from apps.turns.prompt import MAX_MESSAGE_CHARACTERS, Prompt
from apps.uploads.limits import MAX_FILES_IN_MESSAGE, MAX_FILES_IN_SESSION

Role = Message.Role

MAX_MESSAGES = 2000
MAX_CHARACTERS = 4_000_000

_INSTRUCTING = ("system", "developer")
_ROLES = {"user": Role.USER, "assistant": Role.ASSISTANT, "tool": Role.NOTE, "function": Role.NOTE}


@dataclass(frozen=True, slots=True)
class Said:
    role: str
    text: str
    files: tuple[FilePart, ...] = ()

    def as_prompt(self, user_id: int) -> Prompt:
        """Reading its files may take seconds."""
        return Prompt(self.text, files=tuple(file.read(user_id) for file in self.files))


def read(given: Any) -> tuple[str, list[Said]]:
    """What the system and developer messages say, and the other messages that say anything."""
    if not isinstance(given, list) or not 0 < len(given) <= MAX_MESSAGES:
        raise invalid("messages", f"Give a list of 1 to {MAX_MESSAGES:,} messages.")
    instructions, conversation = [], []
    for index, message in enumerate(given):
        place = f"messages[{index}]"
        if not isinstance(message, dict) or message.get("role") not in (*_INSTRUCTING, *_ROLES):
            raise invalid(f"{place}.role", "This must be system, developer, user, assistant or tool.")
        said = _said(message, place)
        _check_length(place, len(said.text), MAX_MESSAGE_CHARACTERS)
        if message["role"] in _INSTRUCTING:
            instructions.append(said.text)
        elif said.text.strip() or said.files:
            conversation.append(said)
    if not conversation or conversation[-1].role != Role.USER:
        raise invalid("messages", "The last message must be the user's, and must not be empty.")
    instruction = "\n\n".join(instructions).strip()
    _check_length("messages", len(instruction) + sum(len(said.text) for said in conversation), MAX_CHARACTERS)
    counts = [len(said.files) for said in conversation]
    if max(counts) > MAX_FILES_IN_MESSAGE or sum(counts) > MAX_FILES_IN_SESSION:
        raise invalid("messages", f"One may have {MAX_FILES_IN_MESSAGE} files, and all {MAX_FILES_IN_SESSION}.")
    return instruction, conversation


def _check_length(place: str, length: int, limit: int) -> None:
    if length > limit:
        raise invalid(place, f"This may have {limit:,} characters.", "string_above_max_length")


def _said(message: dict[str, Any], place: str) -> Said:
    role, content = message["role"], message.get("content")
    if not isinstance(content, str | list | None):
        raise invalid(f"{place}.content", "This must be a string or a list of parts.")
    texts, files = [content] if isinstance(content, str) else [], []
    for index, part in enumerate(content if isinstance(content, list) else []):
        match part:
            case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
                texts.append(text)
            case {"type": kind} if kind in file_parts.TYPES and role == "user":
                files.append(file_parts.decoded(part, f"{place}.content[{index}]"))
            case _:
                raise invalid(f"{place}.content[{index}]", "A part must be text, or a user's image_url or file.")
    # These calls were another model's, with the client's own tools, so they can only be told.
    if _ROLES.get(role) == Role.NOTE:
        texts.insert(0, "[A tool call returned:]")
    elif role == "assistant":
        texts += _calls_told(message.get("tool_calls") or [], f"{place}.tool_calls")
    return Said(_ROLES.get(role, role), "\n\n".join(filter(None, texts)), tuple(files))


def _calls_told(calls: Any, place: str) -> list[str]:
    told = []
    for call in calls if isinstance(calls, list) else [None]:
        match call:
            case {"function": {"name": str(name), "arguments": str(arguments)}}:
                told.append(f"[Called the tool {name} with {arguments}]")
            case _:
                raise invalid(place, "Give a list of calls, each with a function's name and arguments.")
    return told
