"""Buffers, views of them, the pool and leak reports."""

import inspect
import io

import pytest
from support import Calls, channel_with

import ferrule
from ferrule import Buffer, codecs


class TakesBuffers(Calls):
    wants_buffer = True


@pytest.fixture
def every_buffer_tracked():
    before = ferrule.leak_tracking()
    ferrule.set_leak_tracking("every")
    yield
    ferrule.set_leak_tracking(before)


def test_reads_writes_and_indexes():
    buffer = Buffer(b"ab", capacity=64)
    buffer.write_int(0, 3)
    buffer.write_int(-2, 2, "little", signed=True)
    buffer.write(bytearray(b"end"))
    buffer.set(0, b"A")
    buffer.set_int(2, 0x010203, 3)
    assert (buffer.peek(2, offset=1), buffer.peek_int(2, "little", offset=2)) == (b"b\1", 0x0201)
    assert (buffer.read(2), buffer.read_int(3)) == (b"Ab", 0x010203)
    assert buffer.read_int(2, "little", signed=True) == -2
    buffer.skip(1)
    assert (len(buffer), bytes(buffer), buffer.read_index, buffer.write_index) == (2, b"nd", 8, 10)
    assert "read_index=8" in repr(buffer) and buffer.capacity >= 64
    buffer.read_index, buffer.write_index = 7, 9
    buffer.compact()
    assert (buffer.read_index, buffer.read()) == (0, b"en")
    buffer.clear()
    buffer.reserve(5000)
    assert buffer.write_index == 0 and buffer.spare_capacity >= 5000


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda it: it.read(4), ferrule.OutOfBoundsError),
        (lambda it: it.peek(1 << 60), IndexError),
        (lambda it: it.peek(offset=4), IndexError),
        (lambda it: it.slice(2, 1), IndexError),
        (lambda it: it.write(b"de"), ferrule.CapacityError),
        (lambda it: it.write("text"), TypeError),
        (lambda it: it.write_int(256, 1), ValueError),
        (lambda it: it.read_int(9), ValueError),
        (lambda it: it.read_int(1, "middle"), ValueError),
        (lambda it: Buffer(capacity=1 << 62), BufferError),
    ],
)
def test_a_call_that_fails_changes_nothing(call, expected):
    buffer = Buffer(b"abc", max_capacity=4)
    with pytest.raises(expected):
        call(buffer)
    assert bytes(buffer) == b"abc"


def test_the_maximum_capacity_can_be_lifted():
    buffer = Buffer(max_capacity=1)
    assert buffer.max_capacity == 1
    buffer.max_capacity = None
    buffer.write(b"more")
    assert (buffer.max_capacity, len(buffer)) == (None, 4)


def test_bytes_never_change_under_another_holder():
    buffer = Buffer(b"abcdef")
    others = [buffer.retain(), buffer.slice(1, 3), buffer.slice(4), buffer.copy(), buffer.read_slice(2)]
    buffer.set(0, b"XXXXXX")
    buffer.release()
    assert list(map(bytes, others)) == [b"abcdef", b"bc", b"ef", b"abcdef", b"ab"]


def test_a_composite_is_one_message():
    buffer = Buffer(b"ab")
    buffer.push(Buffer(b"cd"))
    buffer.push(buffer)
    test = channel_with(codecs.Lines())
    test.channel.write(buffer)
    assert buffer.is_composite and test.take_sent() == b"abcdabcd\n"
    assert memoryview(buffer) == b"abcdabcd"


def test_a_released_buffer_gives_errors():
    with Buffer(b"abc") as buffer:
        assert not buffer.is_released
    assert buffer.is_released and repr(buffer) == "<Buffer released>"
    for use in (len, bytes, memoryview, Buffer.retain, Buffer.release, channel_with().channel.write):
        with pytest.raises(ferrule.InvalidHandleError):
            use(buffer)


def test_a_view_is_read_only_and_outlives_its_buffer():
    buffer = Buffer(b"a" * 1000)
    view = memoryview(buffer)
    with pytest.raises(TypeError):
        io.BytesIO(b"x").readinto(buffer)
    buffer.set(0, b"changed")
    buffer.release()
    recycled = [Buffer(b"b" * 1000) for _ in range(100)]
    assert view.readonly and view == b"a" * 1000 and bytes(recycled[0]) != view
    assert memoryview(Buffer()) == b""


def test_a_handler_borrows_its_buffer_and_may_retain_it():
    lent, kept = [], []

    def keep(ctx, buffer):
        lent.append(buffer)
        kept.extend([buffer.retain(), memoryview(buffer)])
        ctx.write(buffer)

    test = channel_with(codecs.Lines(), TakesBuffers(keep))
    test.receive(b"one\n")
    test.receive(b"two\n")
    assert test.take_sent() == b"one\ntwo\n"
    assert list(map(bytes, kept)) == [b"one", b"one", b"two", b"two"]
    assert [buffer.is_released for buffer in lent] == [True, True]


def test_pool_figures_count_shared_bytes_once(no_collector):
    before = ferrule.pool_stats()
    with Buffer(bytes(100_000)) as buffer, buffer.retain():
        during = ferrule.pool_stats()
    assert during.live_buffers == before.live_buffers + 1
    assert during.live_bytes >= before.live_bytes + 100_000
    cached = ferrule.pool_stats().cached_bytes
    ferrule.trim_pool()
    after = ferrule.pool_stats()
    assert after.live_bytes == before.live_bytes and after.cached_bytes < cached


def test_a_leak_report_names_the_line_that_retained(every_buffer_tracked):
    kept = []

    def leak(ctx, buffer):
        kept.append((buffer.retain(), inspect.currentframe().f_lineno))

    channel_with(TakesBuffers(leak)).receive(b"x")
    [(buffer, line)] = kept
    place = f"leak at {__file__}:{line}"
    report = ferrule.leak_report()
    assert report and place in str(report)
    assert [site.count for site in report.sites if site.frames[0] == place] == [1]
    buffer.release()
    assert place not in str(ferrule.leak_report())


def test_an_unknown_tracking_mode_lists_the_modes():
    with pytest.raises(ValueError, match="off, sampled or every"):
        ferrule.set_leak_tracking("all")
