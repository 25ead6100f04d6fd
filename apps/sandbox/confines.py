"""What the `sandbox` setting of a stdio server or a task type says."""

from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True, slots=True)
class Confines:
    """None does not narrow, and an empty tuple allows nothing."""

    paths: tuple[str, ...] | None = None
    read_paths: tuple[str, ...] | None = None
    hosts: tuple[str, ...] | None = None
    off: bool = False

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Self:
        lists = (tuple(stored[name]) if name in stored else None for name in ("paths", "readPaths", "hosts"))
        paths, read_paths, hosts = lists
        return cls(paths, read_paths, hosts, stored.get("off", False))

    @property
    def narrows_files(self) -> bool:
        return self.paths is not None or self.read_paths is not None
