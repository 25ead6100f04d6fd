import asyncio

from apps.core import loop
from apps.core.batching import Batcher


def test_items_that_come_during_a_batch_go_together_and_each_gets_its_own_answer():
    batches = []

    async def run():
        begun, released = asyncio.Event(), asyncio.Event()

        async def double(numbers):
            batches.append(numbers)
            begun.set()
            await released.wait()
            return [2 * number for number in numbers]

        batcher = Batcher(double)
        first = batcher.add(1)
        await begun.wait()
        second, given_up, last = map(batcher.add, (2, 3, 4))
        given_up.cancel()
        released.set()
        return await asyncio.gather(first, second, last)

    assert loop.run(run()) == [2, 4, 8]
    assert batches == [[1], [2, 3, 4]]


def answers(work, items):
    async def run():
        return await asyncio.gather(*map(Batcher(work).add, items), return_exceptions=True)

    return loop.run(run())


def test_a_failure_reaches_only_the_item_that_caused_it():
    async def invert(numbers):
        return [1 / number for number in numbers]

    half, failure, quarter = answers(invert, [2, 0, 4])
    assert (half, type(failure), quarter) == (0.5, ZeroDivisionError, 0.25)


def test_equal_items_share_one_failure_and_do_not_each_wait_for_their_own():
    tries = []

    async def ask(items):
        tries.append(items)
        raise TimeoutError

    assert [type(answer) for answer in answers(ask, [None] * 3)] == [TimeoutError] * 3
    assert len(tries) == 1


def test_work_need_not_answer():
    async def send(items):
        pass

    assert answers(send, [1, 2]) == [None, None]
