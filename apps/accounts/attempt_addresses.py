"""Whose address a sign-in attempt came from, for django-axes."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str | None:
    """The nearest hop that is not one of our own proxies. Hops beyond it are whatever the client claims."""
    hops = [*request.META.get("HTTP_X_FORWARDED_FOR", "").split(","), request.META.get("REMOTE_ADDR") or "127.0.0.1"]
    proxies = [ip_network(proxy, strict=False) for proxy in settings.INTERLOCK_TRUSTED_PROXIES]
    client: IPv4Address | IPv6Address | None = None
    for hop in reversed(hops):
        try:
            client = ip_address(hop.strip())
        except ValueError:
            break
        client = getattr(client, "ipv4_mapped", None) or client
        if not any(client in proxy for proxy in proxies):
            break
    if isinstance(client, IPv6Address):
        # One subscriber holds a whole /64.
        client = ip_network((int(client), 64), strict=False).network_address if int(client) >> 64 else client
    return str(client) if client else None
