"""Frees the payloads of finished requests.

Django's and DRF's requests and responses refer to each other, so only the cycle collector frees them. It counts
objects, not bytes, and would leave gigabytes of large bodies waiting.
"""

import asyncio
import gc
from typing import Any

from apps.core.bulk import LARGE_BYTES
from apps.core.net.asgi import Application, Receive, Scope, Send

# A body is in memory about four times: as a row, parsed, as text and as bytes.
BYTES_BETWEEN_COLLECTIONS = 16 * 1024 * 1024


def collecting(application: Application) -> Application:
    uncollected = 0

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal uncollected
        size = 0

        def counted(message: Any) -> Any:
            nonlocal size
            size += len(message.get("body", b""))
            return message

        async def receiving() -> Any:
            return counted(await receive())

        try:
            await application(scope, receiving, lambda message: send(counted(message)))
        finally:
            uncollected += size if size >= LARGE_BYTES else 0
            if uncollected >= BYTES_BETWEEN_COLLECTIONS:
                uncollected = 0
                asyncio.get_running_loop().call_soon(gc.collect)

    return serve
