"""The names under which a request, a conversation and an answer are found again."""

import hashlib
from typing import Any

from apps.core import jsontext
from apps.openai_api.messages import Said


def of(*values: Any) -> str:
    return hashlib.sha256(jsontext.encode(values)).hexdigest()


def of_conversation(setting: str, messages: list[Said]) -> str:
    return of(setting, *map(_content, messages))


def of_answer(user_id: int, question: Said, answer: str) -> str:
    """With its question, since many conversations have an answer such as "Done."."""
    return of(user_id, _content(question), answer.strip())


def _content(said: Said) -> tuple[Any, ...]:
    # Clients trim what they keep.
    return said.role, said.text.strip(), [file.digest for file in said.files]
