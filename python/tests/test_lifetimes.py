"""Cycles through promises and test channels, long frames, and what a callback or a child must not lose."""

import gc
import tracemalloc
import weakref

import pytest
from support import DEADLINE, Recorder, channel_with, run_python, script, wait_until

import ferrule
from ferrule import offload


class Witness:
    pass


def is_collected(alive):
    gc.collect()
    return alive() is None


def test_a_frame_that_catches_a_promises_exception_is_freed(engine):
    pool = offload.WorkerPool(engine, workers=1)

    def catch():
        witness, promise = Witness(), pool.submit(lambda: 1 / 0)
        try:
            promise.wait(DEADLINE)
        except ZeroDivisionError:
            return weakref.ref(witness)

    alive = catch()
    wait_until(lambda: is_collected(alive))


def test_a_value_that_refers_to_its_promise_is_freed_once_nothing_else_has_it():
    witness = Witness()
    witness.promise, witness.completer = ferrule.Promise.pair()
    assert witness.completer.complete(witness)
    assert not witness.completer.fail(KeyError())
    promise, alive = witness.promise, weakref.ref(witness)
    del witness
    assert not is_collected(alive)
    assert promise.result().promise is promise
    del promise
    assert is_collected(alive)


def test_leaving_a_test_channel_frees_handlers_that_refer_to_it():
    with channel_with(recorder := Recorder()) as recorder.test:
        pass
    assert recorder.reason.name == "aborted"
    alive = weakref.ref(recorder)
    del recorder
    assert is_collected(alive)


class Lines(ferrule.Decoder):
    """Never calls `need`."""

    def __init__(self, look):
        self.look = look

    def decode(self, ctx, data):
        self.look(data)
        end = data.find(b"\n", ctx.seen) + 1
        if end:
            ctx.pass_on(data[:end])
        return end


def feed(test, stream, size):
    for start in range(0, len(stream), size):
        test.receive(stream[start : start + size])


def test_a_long_frame_in_small_pieces_is_not_copied_for_each():
    copied = 0

    def count_new_memory(data):
        nonlocal copied
        # Whatever was allocated since the last call, even if an equal amount was freed first.
        copied += tracemalloc.get_traced_memory()[0]
        tracemalloc.clear_traces()

    line = b"x" * 500_000 + b"\n"
    test = channel_with(Lines(count_new_memory))
    tracemalloc.start()
    try:
        feed(test, line, 250)
    finally:
        tracemalloc.stop()
    assert test.take_messages() == [line]
    assert copied < 20 * len(line)


@pytest.mark.parametrize("keeps_every", [1, 3, 1000])
def test_what_a_decoder_keeps_of_a_long_frame_never_changes(keeps_every):
    kept, calls = [], iter(range(1, 10**6))

    def look(data):
        assert hash(data) == hash(bytes(bytearray(data)))
        if next(calls) % keeps_every == 0:
            kept.append((data, bytearray(data)))

    lines = [bytes([letter]) * 40_000 + b"\n" for letter in b"abc"]
    test = channel_with(Lines(look))
    feed(test, b"".join(lines), 900)
    assert test.take_messages() == lines
    assert all(data == copy for data, copy in kept)


def test_a_timer_whose_coroutine_would_never_run_fails():
    async def tick():
        pass

    test = channel_with()
    test.channel.call_later(1, tick)
    test.advance(1)
    assert "returned a coroutine" in str(test.take_errors())


def test_a_blocking_client_does_not_wait_in_a_forked_child():
    body = """
        with ferrule.Engine() as engine, ferrule.connect(HOST, serve(engine, Echo).port) as client:
            if not os.fork():
                try:
                    client.receive(5)
                except ferrule.Error as error:
                    print(type(error).__name__, flush=True)
                os._exit(0)
            os.wait()
    """
    assert run_python(*script(body)).stdout == "ForkedError\n"
