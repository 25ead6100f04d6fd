import errno
import ipaddress
import socket
from contextlib import suppress
from dataclasses import dataclass

import httpx2

from apps.launcher.errors import LaunchError


@dataclass(frozen=True)
class Address:
    """Where a server listens."""

    host: str
    port: int

    @classmethod
    def free(cls) -> "Address":
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return cls(*probe.getsockname())

    @property
    def is_wildcard(self) -> bool:
        with suppress(ValueError):
            return ipaddress.ip_address(self.host).is_unspecified
        return False

    @property
    def url(self) -> str:
        """How a client on this machine reaches it."""
        host = self.host
        if self.is_wildcard:
            host = "::1" if ":" in host else "127.0.0.1"
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    def listen(self, *, shared: bool = False) -> socket.socket:
        """Several processes may listen on a `shared` port, and Linux deals the connections out among them."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family, backlog=2048, reuse_port=shared)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise LaunchError(
                    f"Port {self.port} on {self.host} is taken: stop what uses it, or choose another with --port."
                ) from error
            cause = (error.strerror or str(error)).partition(" (")[0]
            raise LaunchError(f"Cannot listen on {self.host}, port {self.port}: {cause}.") from error


def answers(url: str) -> bool:
    """Whether a plain HTTP server on this machine replies with success."""
    try:
        # Loading certificates, which plain HTTP never uses, would cost more than the request.
        return httpx2.get(url, trust_env=False, verify=False, timeout=30).is_success
    except httpx2.TransportError:
        return False
