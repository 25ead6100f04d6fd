"""Django's ASGI handler, with one visit to a thread for each request.

The stock handler starts a thread for each request, and crosses to it and back for every signal and every half of a
middleware. That costs more than most views. Ours are all synchronous, so here the whole chain runs in one piece.
"""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import IO, Any

from asgiref.sync import sync_to_async
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler, get_script_prefix
from django.db import close_old_connections
from django.urls import set_script_prefix

from apps.core.net.asgi import Receive, Scope, Send
from apps.core.net.late_response import LateResponse
from apps.core.net.request_threads import RequestThreads


class Handler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        threads: Any = RequestThreads()
        self._respond_in_thread = sync_to_async(self._respond, thread_sensitive=False, executor=threads)
        self._close_in_thread = sync_to_async(_close, thread_sensitive=False, executor=threads)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        # After the body, the only message that can come is that the client has left.
        left = asyncio.ensure_future(receive())
        try:
            response = await self._respond_in_thread(scope, body)
            if response.streaming:
                await self._stream(response, send, left)
            elif isinstance(response, LateResponse):
                await _unless(left, self._send_late(response, send))
            elif not left.done():
                await self.send_response(response, send)
        finally:
            left.cancel()

    def _respond(self, scope: Scope, body: IO[bytes]) -> Any:
        set_script_prefix(get_script_prefix(scope))
        signals.request_started.send(sender=type(self), scope=scope)
        request, refusal = self.create_request(scope, body)
        response: Any = self.get_response(request) if request else refusal
        if response.streaming:
            close_old_connections()
        else:
            response.close()
        return response

    async def _stream(self, response: Any, send: Send, left: asyncio.Future[Any]) -> None:
        try:
            await _unless(left, self.send_response(response, send))
        finally:
            await self._close_in_thread(response)

    async def _send_late(self, response: LateResponse, send: Send) -> None:
        await response.complete()
        await self.send_response(response, send)


async def _unless(left: asyncio.Future[Any], work: Coroutine[Any, Any, None]) -> None:
    sending = asyncio.create_task(work)
    try:
        await asyncio.wait([sending, left], return_when=asyncio.FIRST_COMPLETED)
    finally:
        sending.cancel()
        with suppress(asyncio.CancelledError):
            await sending


def _close(response: Any) -> None:
    response.close()
