"""The one outbound HTTP client, and the guard on where it may connect."""

import ipaddress
import socket
import ssl
import urllib.request
from contextlib import suppress
from functools import cache, partial
from typing import Any

import anyio
import httpx2

from apps.core.net.transport import Transport
from apps.core.reasons import Why

IPAddress = ipaddress.IPv4Address | ipaddress.IPv6Address

DEFAULT_TIMEOUT = httpx2.Timeout(30, connect=10)
KEEP_ALIVE_SECONDS = 30

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Cloud metadata services that lie outside the link-local ranges.
_METADATA = {ipaddress.ip_address("fd00:ec2::254"), ipaddress.ip_address("100.100.100.200")}


class AddressRefused(httpx2.ConnectError):
    """The guard refused to connect. Nothing was sent."""


def async_client(endpoint: str, *, timeout: httpx2.Timeout | float | None = None, **options: Any) -> httpx2.AsyncClient:
    """A client for talking to `endpoint`, an address that an administrator typed.

    That host may be private. Any other host the client is led to, by a redirect or by OAuth discovery, must be
    public. `options` go to `httpx2.AsyncClient`: headers, auth, follow_redirects, event_hooks.
    """
    return httpx2.AsyncClient(transport=guarded_transport(endpoint), timeout=timeout or DEFAULT_TIMEOUT, **options)


def guarded_transport(endpoint: str, *, keep_alive_seconds: float = KEEP_ALIVE_SECONDS) -> httpx2.AsyncBaseTransport:
    own_host = httpx2.URL(endpoint).raw_host.decode()
    if proxy := proxy_for(httpx2.URL(endpoint)):
        return _ProxiedTransport(own_host, proxy, keep_alive_seconds)
    return Transport(partial(allowed_addresses, own_host=own_host), tls_context(), keep_alive_seconds)


def refusal(address: IPAddress, *, own_host: bool) -> str | None:
    """Why `address` may not be connected to, or None if it may."""
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    if address.is_link_local or address in _METADATA:
        return Why.ADDRESS_NEVER_ALLOWED(address=str(address))
    if not own_host and (not address.is_global or address.is_multicast):
        return Why.ADDRESS_PRIVATE(address=str(address))
    return None


@cache
def tls_context() -> ssl.SSLContext:
    """Loading the certificate store costs more than most calls, so every client shares one context."""
    return httpx2.create_ssl_context()


def literal_address(host: str) -> IPAddress | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    # Resolvers also read "2130706433" and "0x7f.1" as addresses.
    with suppress(OSError, ValueError):
        return ipaddress.IPv4Address(socket.inet_aton(host))
    return None


async def allowed_addresses(host: str, own_host: str) -> list[str]:
    if literal := literal_address(host):
        addresses = [literal]
    else:
        found = await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        addresses = [ipaddress.ip_address(entry[4][0]) for entry in found]
    for address in addresses:
        if reason := refusal(address, own_host=host == own_host):
            raise AddressRefused(reason)
    return list(map(str, addresses))


def proxy_for(endpoint: httpx2.URL) -> str | None:
    literal = literal_address(endpoint.host)
    if endpoint.host == "localhost" or (literal and literal.is_loopback):
        return None
    proxy = urllib.request.getproxies().get(endpoint.scheme)
    if not proxy or urllib.request.proxy_bypass(endpoint.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class _ProxiedTransport(httpx2.AsyncHTTPTransport):
    """Behind HTTP_PROXY or HTTPS_PROXY the proxy opens the socket, so the check comes before each request."""

    def __init__(self, own_host: str, proxy: str, keep_alive_seconds: float) -> None:
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=keep_alive_seconds)
        super().__init__(verify=tls_context(), limits=limits, proxy=proxy)
        self.own_host = own_host

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # Such networks often resolve outside names only at the proxy.
        with suppress(socket.gaierror):
            await allowed_addresses(request.url.raw_host.decode(), self.own_host)
        return await super().handle_async_request(request)
