"""A response whose content is waited for on the loop, after its view and its thread have ended."""

from collections.abc import Awaitable, Callable

from django.http import HttpResponse


class LateResponse(HttpResponse):
    """Middleware sees it empty. `Handler` has `fill` give it a status and content, unless the client leaves first."""

    def __init__(self, fill: Callable[[HttpResponse], Awaitable[None]], content_type: str) -> None:
        super().__init__(content_type=content_type)
        self._fill = fill

    async def complete(self) -> None:
        await self._fill(self)
        self["Content-Length"] = len(self.content)
