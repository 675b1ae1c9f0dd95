"""A long write stands back for a page, and is not starved by many."""

import asyncio
import time

from turns import precedence


def working(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def seconds_of_a_write(work_s, read_s, spend=working):
    """The time that a request takes for so much work, while a GET takes so long to answer."""

    def write():
        began = time.monotonic()
        for _ in range(int(work_s / 0.005)):
            spend(0.005)
            precedence.give_way()
        return time.monotonic() - began

    async def application(scope, receive, send):
        if scope["method"] == "GET":
            await asyncio.sleep(read_s)
        else:
            took.append(await asyncio.to_thread(write))

    async def both():
        ordered = precedence.readers_first(application)
        reading = asyncio.create_task(ordered({"method": "GET"}, None, None))
        await asyncio.create_task(ordered({"method": "POST"}, None, None))
        reading.cancel()

    took = []
    asyncio.run(both())
    return took[0]


def test_a_long_write_waits_for_a_reader_and_still_ends_if_the_reader_does_not():
    assert 0.1 + precedence.LONGEST_WAIT_S <= seconds_of_a_write(0.1, read_s=60) < 30


def test_nothing_waits_outside_a_request_or_in_a_short_one(monkeypatch):
    monkeypatch.setattr(precedence._none_reads, "wait", None)
    with precedence.reading():
        precedence.give_way()
    monkeypatch.setattr(precedence, "SHORT_S", 60)
    assert seconds_of_a_write(0.05, read_s=60)


def test_a_write_is_not_long_for_having_waited(monkeypatch):
    monkeypatch.setattr(precedence._none_reads, "wait", None)
    assert seconds_of_a_write(0.1, read_s=60, spend=time.sleep) >= 0.1
