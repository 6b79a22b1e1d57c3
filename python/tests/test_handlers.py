"""Callbacks, messages and contexts, on the test channel."""

import array
import enum
import functools
import gc
import threading
import tracemalloc
import weakref

import pytest
from support import CALLBACKS, Calls, Echo, Recorder, channel_with, tracer

import ferrule
from ferrule import codecs


def raise_every_event(test):
    test.receive(b"in")
    for step in (
        lambda: test.channel.fire("event"),
        lambda: test.set_send_window(0),
        lambda: test.channel.write(bytes(100_000)),
        lambda: test.set_send_window(None),
        test.channel.flush,
        lambda: test.channel.raise_error(ValueError("sent")),
    ):
        if test.channel.is_open:
            step()
            test.run()
    test.set_send_window(None)
    test.end_input()


def test_events_come_in_order_and_defaults_pass_them_on():
    order, after = [], Recorder()
    raise_every_event(channel_with(tracer(lambda name, ctx: order.append(name)), after))
    assert " ".join(name.removeprefix("on_") for name in order) == (
        "added open message read_complete event write writability writability flush error "
        "input_closed closing closed removed"
    )
    assert (after.messages, after.events, after.writability) == ([b"in"], ["event"], [False, True])
    assert after.reason == ferrule.CloseReason("peer_closed")


@pytest.mark.parametrize("failing", CALLBACKS)
def test_an_exception_in_any_callback_comes_out_as_the_same_object(failing):
    failure = KeyError(failing)

    def visit(name, ctx):
        if name == failing:
            raise failure

    test = channel_with(tracer(visit))
    if failing in ("on_input_closed", "on_closing", "on_closed", "on_removed"):
        test.end_input()
    elif failing == "on_draining":
        test.channel.drain()
    else:
        raise_every_event(test)
    assert failure in test.take_errors()
    assert test.close_reason is not None


def test_on_error_takes_the_exception_and_the_failed_message_goes_nowhere():
    failure, after = RuntimeError("boom"), Recorder()

    def fail(ctx, message):
        ctx.pass_on(message)
        raise failure

    test = channel_with(Calls(fail), after)
    test.receive(b"x")
    assert (after.errors, after.messages) == ([failure], [])
    assert failure.__traceback__.tb_next.tb_frame.f_code is fail.__code__
    assert test.channel.is_open


def test_a_report_closes_nothing_even_if_it_is_raised_again():
    problem = ferrule.CorruptFrameError("skipped")
    test = channel_with(Calls(lambda ctx, _: ctx.report(problem)), tracer(lambda name, ctx: None))
    test.receive(b"x")
    assert test.take_errors() == [problem]
    assert test.channel.is_open


def test_system_exit_reaches_the_thread_that_runs_the_loop():
    def leave(ctx, message):
        raise SystemExit(3)

    with pytest.raises(SystemExit):
        channel_with(Calls(leave)).receive(b"x")


def test_any_object_travels_by_identity():
    colour = enum.Enum("Colour", {"RED": "red"}, type=str)
    values = [None, 7, {"a": 1}, object(), array.array("I", [1]), colour.RED]
    test = channel_with(Calls(lambda ctx, _: [ctx.pass_on(it) for it in values]), codecs.Lines())
    test.receive(b"x")
    assert list(map(id, test.take_messages())) == list(map(id, values))


def test_an_unencoded_object_names_its_type_and_the_pipeline():
    test = channel_with(codecs.Lines(), Calls(lambda ctx, _: ctx.write({})))
    test.receive(b"x\n")
    [error] = test.take_errors()
    assert isinstance(error, ferrule.UnencodableError)
    assert "dict" in str(error) and "head > lines > Calls > tail" in str(error)


@pytest.mark.parametrize("size", [4, 100_000])
def test_a_write_takes_the_bytes_as_they_were(size):
    def reply(ctx, _):
        changing = bytearray(b"a" * size)
        ctx.write(changing)
        changing[:] = b"b" * size
        ctx.write(array.array("I", [1, 2]))
        ctx.write(memoryview(b"x.y.")[::2])
        ctx.write("é")

    test = channel_with(Calls(reply))
    test.set_send_window(0)
    test.receive(b"x")
    test.set_send_window(None)
    assert test.take_sent() == b"a" * size + array.array("I", [1, 2]).tobytes() + "xyé".encode()


def test_a_bytearray_or_a_view_is_passed_on_as_bytes():
    test = channel_with(Calls(lambda ctx, _: ctx.pass_on(bytearray(b"a\n"))), codecs.Lines())
    test.receive(b"x")
    assert test.take_messages() == [b"a"]
    test = channel_with(Calls(lambda ctx, data: ctx.pass_on(memoryview(data)[1:])), codecs.Lines())
    test.receive(b"-b\n")
    assert test.take_messages() == [b"b"]


def test_the_copy_that_a_write_makes_is_freed_at_once():
    recorder, payload = Recorder(), bytearray(10_000)
    test = channel_with(recorder)
    write = recorder.ctx.write
    tracemalloc.start()
    for _ in range(100):
        write(payload)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 10 * len(payload) and len(test.take_sent()) == 100 * len(payload)


def test_a_removed_handler_can_be_added_again_at_once():
    heard = []
    handler = tracer(lambda name, _: heard.append(name))
    test = channel_with(handler)
    pipeline = test.channel.pipeline
    pipeline.remove("Tracer")
    with pytest.raises(ValueError, match="shareable"):
        channel_with(handler)
    pipeline.add(handler)
    test.run()
    assert heard == ["on_added", "on_open", "on_removed", "on_added"]
    with pytest.raises(ValueError, match="shareable"):
        pipeline.add(handler)


def test_native_classes_cannot_be_changed():
    classes = [it for it in vars(ferrule._native).values() if isinstance(it, type)]
    assert ferrule.Context in classes
    for native in classes:
        with pytest.raises(TypeError, match="immutable"):
            native.write = print


def test_text_that_is_not_unicode_raises_at_the_write():
    recorder = Recorder()
    test = channel_with(recorder)
    with pytest.raises(UnicodeEncodeError):
        recorder.ctx.write("\ud800")
    assert test.take_sent() == b""


def test_a_kept_context_works_outside_callbacks_until_its_handler_is_removed():
    kept, after = Recorder(), Recorder()
    test = channel_with(codecs.Lines(), kept, after)
    ctx, problem = kept.ctx, ValueError()
    assert (ctx.name, ctx.channel, ctx.pipeline.names[0]) == ("Recorder", test.channel, "lines")
    assert "Recorder" in repr(ctx)
    ctx.write(b"a")
    ctx.send(b"b")
    promise = ctx.write_with_promise(b"c")
    ctx.pass_on(b"up")
    ctx.fire(1)
    ctx.report(problem)
    assert test.take_sent() == b"a\nb\nc\n"
    assert (after.messages, after.events, after.errors, promise.result()) == ([b"up"], [1], [problem], None)
    for call in (lambda: ctx.emit(b""), lambda: ctx.emit_framed(b"", b""), lambda: ctx.seen):
        with pytest.raises(ferrule.InvalidArgumentError):
            call()
    ctx.pipeline.remove("Recorder")
    assert ctx.name is None
    with pytest.raises(ferrule.NotFoundError):
        ctx.write(b"late")


def test_a_write_from_a_joined_thread_comes_first_but_emit_overtakes_it():
    def reply(ctx, _):
        thread = threading.Thread(target=ctx.write, args=[b"A"])
        thread.start()
        thread.join()
        ctx.write(b"B")
        ctx.emit(b"1")
        ctx.emit_framed(b"<", b"2", b">")
        ctx.close()

    test = channel_with(Calls(reply))
    test.receive(b"x")
    assert (test.take_sent(), test.has_ended_output) == (b"1<2>AB", True)


def test_an_encoder_that_uses_the_outer_context_is_not_entered_again():
    outer = []

    class Meddler(ferrule.Encoder):
        def encode(self, ctx, message):
            if message == b"first":
                outer[0].write(b"second")
            ctx.write(message + b".")

    test = channel_with(Meddler(), Calls(lambda ctx, _: (outer.append(ctx), ctx.write(b"first"))))
    test.receive(b"x")
    assert test.take_sent() == b"first.second."


def test_one_handler_is_in_one_pipeline_unless_it_is_shareable():
    handler = Echo()
    first = channel_with(handler)
    with pytest.raises(ValueError, match="shareable"):
        channel_with(handler)
    first.end_input()
    assert channel_with(handler).channel.pipeline.names == ["Echo"]

    shared = type("Shared", (Echo,), {"shareable": True})()
    tests = [channel_with(shared), channel_with(shared)]
    for number, test in enumerate(tests):
        test.receive(b"%d" % number)
    assert [test.take_sent() for test in tests] == [b"0", b"1"]


@pytest.mark.parametrize(
    "callback",
    [
        staticmethod(lambda ctx, message: ctx.write(b"ok")),
        classmethod(lambda cls, ctx, message: ctx.write(b"ok")),
        functools.partialmethod(lambda self, reply, ctx, message: ctx.write(reply), b"ok"),
    ],
)
def test_a_callback_can_be_any_kind_of_method(callback):
    test = channel_with(type("Odd", (ferrule.Handler,), {"on_message": callback})())
    test.receive(b"x")
    assert test.take_sent() == b"ok"


def test_what_is_no_handler_is_refused_and_changes_nothing():
    class Coroutine(ferrule.Handler):
        async def on_message(self, ctx, message):
            pass

    pipeline = (test := channel_with()).channel.pipeline
    for wrong in (Echo, print, None, Coroutine()):
        with pytest.raises(TypeError):
            pipeline.add(codecs.Lines(), wrong)
    assert repr(test) == "<TestChannel head > tail>"


def test_a_handler_class_can_be_collected():
    class Passing(ferrule.Handler):
        def on_message(self, ctx, message):
            super().on_message(ctx, message)

    channel_with(Passing()).receive(b"x")
    gone = weakref.ref(Passing)
    del Passing
    gc.collect()
    assert gone() is None


def test_pipeline_edits():
    pipeline = (test := channel_with()).channel.pipeline
    pipeline.add(Echo(), name="app")
    pipeline.add_first(codecs.Lines(), name="framing")
    pipeline.add_before("app", codecs.Text())
    pipeline.add_after("text", ferrule.Handler(), name="idle")
    pipeline.replace("idle", ferrule.Handler(), name="other")
    assert str(pipeline) == "head > framing > text > other > app > tail"
    assert str(pipeline) in repr(pipeline) and pipeline.channel == test.channel
    with pytest.raises(LookupError, match="nobody"):
        pipeline.remove("nobody")
    with pytest.raises(ValueError, match="app"):
        pipeline.add(Echo(), name="app")
    with pytest.raises(ValueError, match="one handler"):
        pipeline.add(Echo(), Echo(), name="both")


@pytest.mark.parametrize("split", range(9))
def test_a_new_decoder_takes_over_the_bytes(split):
    def switch(ctx, message):
        if message == b"BIN":
            ctx.pipeline.replace("lines", codecs.LengthField(width=2))
        else:
            ctx.pass_on(message)

    test, stream = channel_with(codecs.Lines(), Calls(switch)), b"BIN\n\0\2hi"
    test.receive(stream[:split])
    test.receive(stream[split:])
    assert test.take_messages() == [b"hi"]


def test_callbacks_that_run_while_an_exception_propagates_leave_it_alone():
    order = []
    with pytest.raises(TypeError, match="bytes-like"):
        # The test channel is dropped, and so closes, with the TypeError already set.
        channel_with(tracer(lambda name, ctx: order.append(str(name)))).receive("text")
    assert order[-2:] == ["on_closed", "on_removed"]
