from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Any
from uuid import UUID

from django.http import StreamingHttpResponse

from apps.chat.streams import Stream
from apps.chat.viewers import Dismissed
from apps.core import jsontext, loop

# Proxies close a response that stays silent for a minute.
KEEP_ALIVE_SECONDS = 15
KEEP_ALIVE = ": keep-alive\n\n"


def event_response(stream: Stream, *, only_turn: UUID | None = None) -> StreamingHttpResponse:
    """With `only_turn`, the response has that turn's events and ends with its result."""
    return response(_frames(stream, str(only_turn) if only_turn else None))


def response(frames: AsyncIterator[str]) -> StreamingHttpResponse:
    loop.release_connection()
    return StreamingHttpResponse(
        frames,
        content_type="text/event-stream",
        headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"},
    )


async def _frames(stream: Stream, only_turn: str | None) -> AsyncIterator[str]:
    yield ": open\n\n"
    with suppress(Dismissed):
        async with aclosing(stream.events(KEEP_ALIVE_SECONDS)) as events:
            async for event in events:
                if event is None:
                    yield KEEP_ALIVE
                elif only_turn in (None, event["turnId"]):
                    yield (f"id: {event['seq']}\n" if "seq" in event else "") + frame(event)
                    if only_turn and event["type"] == "result":
                        return


def frame(event: dict[str, Any]) -> str:
    # SSE does not break lines at these, but many clients' line readers do.
    line = jsontext.dumps(event).translate({0x85: r"\u0085", 0x2028: r"\u2028", 0x2029: r"\u2029"})
    return f"data: {line}\n\n"
