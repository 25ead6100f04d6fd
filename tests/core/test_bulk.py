import asyncio

from apps.core import bulk, loop


def test_long_text_and_many_values_are_both_large():
    assert not bulk.is_large({"content": [{"type": "text", "text": "x" * 1000}], "isError": False})
    assert bulk.is_large({"content": [{"text": "x" * bulk.LARGE_BYTES}]})
    assert bulk.is_large({"rows": [[n, n] for n in range(1000)]})


def test_work_under_way_goes_first_and_owners_take_turns():
    order = []

    async def step(name, turn):
        await turn
        order.append(name)

    async def compete():
        flood = [step(f"flood {n}", bulk.admit("flood")) for n in range(4)]
        await asyncio.gather(*flood, step("other", bulk.admit("other")), step("under way", bulk.pace()))

    loop.run(compete())
    assert order == ["flood 0", "under way", "flood 1", "other", "flood 2", "flood 3"]


def test_nothing_large_is_taken_in_while_too_much_is_held():
    async def wait_behind_held_bytes():
        with bulk.holding(bulk.MAX_HELD_BYTES):
            given_up, arriving = (asyncio.create_task(bulk.admit("server")) for _ in range(2))
            for _ in range(3):
                await bulk.pace()
            assert not arriving.done()
            given_up.cancel()
        await arriving

    loop.run(wait_behind_held_bytes())


def test_a_threads_large_step_keeps_others_waiting_and_a_small_one_takes_no_turn():
    with bulk.turn_in_thread(bulk.LARGE_BYTES, "user"):
        other = loop.submit(bulk.pace())
        with bulk.turn_in_thread(100):
            loop.run(asyncio.sleep(0))
        assert len(bulk._under_way) == 1
    other.result(30)
