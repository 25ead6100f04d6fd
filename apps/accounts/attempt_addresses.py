"""Whose address a sign-in attempt came from, for django-axes."""

from ipaddress import IPv6Address, ip_network

from django.http import HttpRequest

from apps.core.net.clients import Client


def client_address(request: HttpRequest) -> str | None:
    address = Client.of(request).address
    if ":" in address and int(IPv6Address(address)) >> 64:
        # One subscriber holds a whole /64.
        return str(ip_network((address, 64), strict=False).network_address)
    return address or None
