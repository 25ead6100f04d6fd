"""Whose program runs in a sandbox."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    SERVER = "server"
    TASK_TYPE = "task-type"


@dataclass(frozen=True, slots=True)
class Guest:
    kind: Kind
    # Of the `McpServer` or the `TaskType`.
    id: int
