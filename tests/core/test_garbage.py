import asyncio
import gc
import weakref

from apps.core import garbage


class Response:
    """Like DRF's, it is part of a cycle."""


def test_large_replies_do_not_wait_for_the_collectors_count_of_objects():
    responses = weakref.WeakSet()

    async def application(scope, receive, send):
        responses.add(response := Response())
        response.context = response
        await send({"body": bytes(scope)})

    async def serve(*sizes):
        collecting = garbage.collecting(application)
        for size in sizes:
            await collecting(size, None, lambda message: asyncio.sleep(0))
            await asyncio.sleep(0)
        return len(responses)

    half = garbage.BYTES_BETWEEN_COLLECTIONS // 2
    gc.disable()
    try:
        assert [asyncio.run(serve(100, half)), asyncio.run(serve(half, half))] == [2, 0]
    finally:
        gc.enable()
