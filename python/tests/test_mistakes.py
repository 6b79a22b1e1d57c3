"""What a new user gets for the usual mistakes."""

import asyncio

import pytest
from support import HOST, Calls, Echo

import ferrule
from ferrule import aio, codecs
from ferrule.offload import Offload, WorkerPool


def handler_class(base=ferrule.Handler, **methods):
    return type("Mine", (base,), methods)


def callback(self, ctx, argument):
    pass


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("on_close", "did you mean on_closed"),
        ("on_mesage", "did you mean on_message"),
        ("onMessage", "did you mean on_message"),
        ("on_connect", "did you mean on_open"),
        ("data_received", "did you mean on_message"),
        ("decode", "derive the class from ferrule.Decoder"),
        ("encode", "derive the class from ferrule.Encoder"),
    ],
)
def test_a_method_that_is_never_called_gets_a_warning_at_its_line(name, advice):
    with pytest.warns(UserWarning, match=f"never calls Mine.{name}; {advice}") as caught:
        handler_class(**{name: callback})
    assert [(it.filename, it.lineno) for it in caught] == [(__file__, callback.__code__.co_firstlineno)]


def test_methods_of_the_users_own_get_none(recwarn):
    handler_class(on_login=callback, on_timer=callback, on_record=callback, encode=lambda self, value: value)
    handler_class(on_close=callback, on_closed=callback)
    handler_class(Echo, on_data=callback)
    handler_class(ferrule.Decoder, decode=callback)
    handler_class(decode=callback, on_open=lambda self, ctx: ctx.call_later(1, lambda: self.decode(ctx, b"")))
    assert not recwarn.list


def test_an_encoder_that_returns_its_bytes_loses_none_in_silence():
    encoder = handler_class(ferrule.Encoder, encode=lambda self, ctx, message: b"!" + message)
    test = ferrule.TestChannel(lambda pipeline: pipeline.add(encoder(), Echo()))
    test.receive(b"hello")
    [error] = test.take_errors()
    assert isinstance(error, TypeError) and "ctx.write" in str(error)


async def async_setup(pipeline):
    pipeline.add(Echo())


@pytest.mark.parametrize(
    ("setup", "text"),
    [(Echo, "pipeline.add"), (Echo(), "pipeline.add"), ([Echo()], "pipeline.add"), (async_setup, "plain")],
)
def test_what_cannot_be_a_set_up_is_refused_before_any_client_comes(engine, setup, text):
    with pytest.raises(TypeError, match=text):
        engine.listen(HOST, 0, setup)


@pytest.mark.parametrize(
    ("setup", "text"),
    [
        (lambda _: Echo(), "not return them"),
        (lambda _: [codecs.Lines(), Echo()], "not return them"),
        (lambda pipeline: async_setup(pipeline), "plain"),
    ],
)
def test_a_set_up_that_has_added_nothing_by_mistake_fails(setup, text):
    with pytest.raises(TypeError, match=text):
        ferrule.TestChannel(setup)


def test_a_set_up_may_return_what_it_has_added():
    echo = Echo()
    assert ferrule.TestChannel(lambda it: it.add(echo) or echo).channel.pipeline.names == ["Echo"]


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        (Echo, r"write Echo\(\)"),
        (codecs.Lines, r"write Lines\(\)"),
        (dict, "derive it"),
        ([Echo()], "argument of its own"),
        (print, "on_message"),
    ],
)
def test_what_is_no_handler_gets_advice(wrong, advice):
    with pytest.raises(TypeError, match=advice):
        ferrule.TestChannel(lambda pipeline: pipeline.add(wrong))


def test_a_codec_cannot_be_offloaded(engine):
    with pytest.raises(TypeError, match="only a Handler can be offloaded"):
        Offload(WorkerPool(engine, workers=1), codecs.Lines())


@pytest.mark.parametrize(
    ("block", "advice"),
    [
        (lambda ctx, data: ctx.send(data), "use write"),
        (lambda ctx, _: ctx.channel.closed().wait(), "on_done"),
    ],
)
def test_a_blocking_call_in_a_callback_names_the_one_to_use(block, advice):
    test = ferrule.TestChannel(lambda pipeline: pipeline.add(Calls(block)))
    test.receive(b"hello")
    [error] = test.take_errors()
    assert isinstance(error, ferrule.WouldDeadlockError) and advice in str(error)


def test_waiting_for_a_hosted_engine_does_not_freeze_asyncio():
    async def main():
        async with aio.host() as engine:
            with pytest.raises(ferrule.WouldDeadlockError, match=r"await engine\.stopped"):
                engine.wait(1)
        assert engine.wait()

    asyncio.run(main())
