"""Who is at the other end of a request: what it calls itself, and its address."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

from django.conf import settings
from django.http import HttpRequest

MAX_NAME_LENGTH = 200
# An IPv6 address with room for its zone.
MAX_HOP_LENGTH = 64


class Client(NamedTuple):
    name: str = ""
    address: str = ""

    @classmethod
    def of(cls, request: HttpRequest) -> "Client":
        meta = request.META
        address = address_of(meta.get("REMOTE_ADDR"), meta.get("HTTP_X_FORWARDED_FOR", ""))
        return cls(plain_name(meta.get("HTTP_USER_AGENT", "")), address)


def plain_name(claimed: str) -> str:
    """One short line, in which nothing is invisible and nothing can steer a terminal."""
    name = claimed[:MAX_NAME_LENGTH].strip()
    return name if name.isprintable() else "".join(each if each.isprintable() else "\ufffd" for each in name)


def address_of(peer: str | None, forwarded_for: str) -> str:
    """The nearest hop that is not one of our own proxies. Hops beyond it are whatever the client claims."""
    address, proxies = "", tuple(settings.INTERLOCK_TRUSTED_PROXIES)
    for hop in (peer or "127.0.0.1", *reversed(forwarded_for.split(","))):
        found, is_proxy = _read_hop(hop.strip()[:MAX_HOP_LENGTH], proxies)
        address = found or address
        if not is_proxy:
            break
    return address


def _plain_address(text: str) -> IPv4Address | IPv6Address:
    """Raises ValueError. An IPv6 address loses its zone, which may be any text."""
    address = ip_address(text)
    return address.ipv4_mapped or IPv6Address(int(address)) if isinstance(address, IPv6Address) else address


@lru_cache(maxsize=4096)
def _read_hop(hop: str, proxies: tuple[str, ...]) -> tuple[str, bool]:
    try:
        address = _plain_address(hop)
    except ValueError:
        return "", False
    return str(address), any(address in ip_network(proxy, strict=False) for proxy in proxies)
