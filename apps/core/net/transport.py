"""httpx2's requests, carried by aiohttp, at half the CPU for each call and each streamed event.

Only a failure to connect becomes a ConnectError, because callers take that as proof that nothing was sent.
aiohttp's own errors quote the address, which may hold a secret, so none of them is passed on.
"""

import asyncio
import select
import socket
import ssl
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cached_property, partial
from typing import Any

import aiohttp
import httpx2
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.client_proto import ResponseHandler
from aiohttp.helpers import is_ip_address
from aiohttp.http import HttpProcessingError
from yarl import URL

MAX_HEADER_BYTES = 64 * 1024
MAX_HEADERS = 1000

# The addresses of a host that may be connected to. It raises ConnectError if there are none.
Guard = Callable[[str], Awaitable[list[str]]]


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, guard: Guard, tls: ssl.SSLContext, keep_alive_seconds: float) -> None:
        self._guard, self._tls, self._keep_alive_seconds = guard, tls, keep_alive_seconds

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        session = aiohttp.ClientSession(
            # Callers bound their own concurrency; a cap here would only queue streams behind each other.
            connector=_Connector(
                resolver=_Resolver(self._guard), ssl=self._tls, limit=0, keepalive_timeout=self._keep_alive_seconds
            ),
            # Cookies, decoding and default headers are httpx2's work.
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
        )
        weakref.finalize(self, session.detach)
        return session

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, seconds = request.url, request.extensions.get("timeout", {})
        if url.scheme not in ("http", "https"):
            raise httpx2.UnsupportedProtocol("The address must start with http:// or https://.")
        # aiohttp asks no resolver about these.
        if is_ip_address(host := url.raw_host.decode()):
            try:
                await self._guard(host)
            except OSError as error:
                raise httpx2.ConnectError(str(error)) from error
        # aiohttp has no time limit while it writes, nor after a 1xx answer.
        in_all = seconds.get("read") and sum(seconds.get(phase) or 0 for phase in ("connect", "write", "read"))
        try:
            async with asyncio.timeout(in_all):
                response = await self._session.request(
                    request.method,
                    URL(f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode()}", encoded=True),
                    headers=request.headers.multi_items(),
                    data=await request.aread() or None,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(connect=seconds.get("connect"), sock_read=seconds.get("read")),
                )
        except aiohttp.ConnectionTimeoutError:
            raise httpx2.ConnectTimeout("Connecting timed out") from None
        except aiohttp.ClientConnectorError as error:
            raise httpx2.ConnectError(str(error.os_error)) from error.os_error
        except aiohttp.InvalidURL:
            raise httpx2.ConnectError("The host is not a valid name or address") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _broken(error) from None
        except ValueError:
            raise httpx2.LocalProtocolError("A header holds a character that HTTP does not allow") from None
        return httpx2.Response(response.status, headers=list(response.raw_headers), stream=_Body(response))

    async def aclose(self) -> None:
        await self._session.close()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        content = self._response.content
        try:
            chunk = await content.readany()
        except (aiohttp.ClientError, HttpProcessingError) as error:
            # aiohttp reports a break ahead of what came before it, which may be a tool's whole result.
            if not (chunk := content._read_nowait(-1)):
                raise _broken(error) from None
        if not chunk:
            raise StopAsyncIteration
        return chunk

    async def aclose(self) -> None:
        self._response.release()


def _broken(error: Exception) -> httpx2.TransportError:
    if isinstance(error, TimeoutError):
        return httpx2.ReadTimeout("The server sent nothing in time")
    return httpx2.ReadError("The connection ended without a whole HTTP answer")


class _Resolver(AbstractResolver):
    """aiohttp connects to the very addresses that were checked, so a second DNS answer cannot slip past."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        return [
            ResolveResult(hostname=host, host=address, port=port, family=family, proto=0, flags=0)
            for address in await self._guard(host)
        ]

    async def close(self) -> None:
        pass


class _Protocol(ResponseHandler):
    def is_connected(self) -> bool:
        """Asked of an idle connection. A busy loop may not have seen it close, and a call sent on it ends unknown."""
        if self.transport is None or self.transport.is_closing():
            return False
        waiting = select.poll()
        waiting.register(self.transport.get_extra_info("socket").fileno(), select.POLLIN)
        return not waiting.poll(0)

    def set_exception(self, exc: BaseException, *cause: Any) -> None:
        super().set_exception(exc, *cause)
        # On a malformed chunk aiohttp stops its read timer and tells the body's reader nothing.
        if isinstance(exc, HttpProcessingError) and self._payload is not None and not self._payload.is_eof():
            self._payload.set_exception(exc)


class _Connector(aiohttp.TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._factory: Any = partial(_Protocol, loop=self._loop)

    def __del__(self, *_: Any) -> None:
        """A model's client lasts as long as its process, and aiohttp would log that as a leak."""
