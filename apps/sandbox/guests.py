"""Whose program runs in a sandbox."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from django.conf import settings


class Kind(StrEnum):
    SERVER = "server"
    TASK_TYPE = "task-type"


@dataclass(frozen=True, slots=True)
class Guest:
    kind: Kind
    # Of the `McpServer` or the `TaskType`.
    id: int

    def cache(self) -> Path:
        """The folder that only this guest can reach."""
        return caches_folder() / f"{self.kind}-{self.id}"


def caches_folder() -> Path:
    return settings.HOME.path / "sandboxes"
