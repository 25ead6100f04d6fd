"""The entries of `hosts`, and what they match."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

ENTRY = re.compile(r"(?P<below>\*\.)?(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[^:]{1,253}))(?::(?P<port>[0-9]{1,5}))?")
# A last label that begins with a digit could be read as an address, as 0x7f.1 is.
NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z_][a-z0-9_-]{0,62}")
# One address has many spellings.
ANY_IPV6 = "["


@dataclass(frozen=True, slots=True)
class HostPattern:
    # A name in lower case, or an address in its shortest form.
    host: str
    port: int | None = None
    # It stands for the names below `host`, and not for `host` itself.
    below: bool = False

    @classmethod
    def of(cls, entry: str) -> Self | None:
        """None if the entry is malformed."""
        if not entry.isascii() or not (parts := ENTRY.fullmatch(entry.lower())):
            return None
        port = int(parts["port"]) if parts["port"] else None
        if port is not None and not 0 < port < 1 << 16:
            return None
        if parts["name"] and NAME.fullmatch(name := parts["name"].removesuffix(".")):
            return cls(name, port, bool(parts["below"]))
        with suppress(ValueError):
            address = ipaddress.IPv6Address(parts["six"]) if parts["six"] else ipaddress.IPv4Address(parts["name"])
            return None if parts["below"] else cls(str(address), port)
        return None

    def matches(self, host: str, port: int) -> bool:
        return self.port in (None, port) and (host.endswith(f".{self.host}") if self.below else host == self.host)


class HostList:
    """Parses only the entries that could match, since a page of servers asks about many long lists."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = {}
        for entry in entries:
            name = entry.lower().removeprefix("*.").partition(":")[0].removesuffix(".")
            self._by_name.setdefault(ANY_IPV6 if name.startswith("[") else name, []).append(entry)

    def matching(self, host: str, port: int) -> list[HostPattern]:
        labels = host.split(".")
        names = [ANY_IPV6] if ":" in host else [".".join(labels[first:]) for first in range(len(labels))]
        patterns = (HostPattern.of(entry) for name in names for entry in self._by_name.get(name, ()))
        return [pattern for pattern in patterns if pattern and pattern.matches(host, port)]
