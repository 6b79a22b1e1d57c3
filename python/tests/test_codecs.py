"""The native codecs, JSON, and decoders and encoders written in Python."""

import json

import pytest
from support import ROOT, Echo, Recorder, channel_with

import ferrule
from ferrule import codecs

VECTOR_ERRORS = {None: [], "too_long": [ferrule.FrameTooLongError], "corrupt": [ferrule.CorruptFrameError]}


def vector_codec(decoder, **options):
    if "max" in options:
        options["max_frame"] = options.pop("max")
    delimiters = map(bytes.fromhex, options.pop("delimiters", []))
    classes = {"length_field": codecs.LengthField, "lines": codecs.Lines, "fixed": codecs.FixedLength}
    return classes.get(decoder, codecs.Delimiter)(*delimiters, **options)


def test_the_frame_vectors_at_every_split():
    lines = (ROOT / "engine/tests/data/frames.jsonl").read_text().splitlines()
    assert len(lines) == 300
    for line in lines:
        vector = json.loads(line)
        stream, frames, error = bytes.fromhex(vector.pop("input")), vector.pop("frames"), vector.pop("error")
        codec = vector_codec(**vector)
        for split in range(len(stream)):
            test = channel_with(codec)
            test.receive(stream[:split])
            test.receive(stream[split:])
            assert [frame.hex() for frame in test.take_messages()] == frames, (line, split)
            assert [type(it) for it in test.take_errors()] == VECTOR_ERRORS[error], (line, split)


@pytest.mark.parametrize(
    ("codec", "wire"),
    [
        (codecs.LengthField(width=2, offset=1, prefix=b"M", little_endian=True), b"M\2\0hi"),
        (codecs.Lines(crlf=True), b"hi\r\n"),
        (codecs.Delimiter(b"\0", b";"), b"hi\0"),
        (codecs.FixedLength(2), b"hi"),
    ],
    ids=repr,
)
def test_writing_adds_what_decoding_takes_away(codec, wire):
    test = channel_with(codec, Echo())
    test.receive(wire * 2)
    assert test.take_sent() == wire * 2
    assert isinstance(codec, codecs.Codec)


def test_a_codec_shows_its_arguments():
    assert repr(codecs.Delimiter(b";", max_frame=9)) == "Delimiter(b';', max_frame=9)"


def test_a_bad_frame_names_the_limit_and_the_declared_size():
    test = channel_with(codecs.LengthField(max_frame=100))
    test.receive(b"\0\0\3\xe8")
    [error] = test.take_errors()
    assert isinstance(error, ferrule.FrameError) and "1000" in str(error) and "100" in str(error)
    assert test.close_reason.name == "error"


def test_a_long_line_can_be_skipped_and_a_cut_one_is_reported():
    recorder = Recorder()
    test = channel_with(codecs.Lines(max_frame=8, skip_too_long=True), recorder)
    test.receive(b"123456789012\nok\nabc")
    test.end_input()
    assert recorder.messages == [b"ok"]
    assert [type(it) for it in recorder.errors] == [ferrule.FrameTooLongError, ferrule.TruncatedFrameError]


def test_text_gives_str_and_refuses_what_is_not_utf8():
    test = channel_with(codecs.Lines(), codecs.Text())
    test.receive("é\n\n".encode() + b"\xff\n")
    assert test.take_messages() == ["é", ""]
    assert [type(it) for it in test.take_errors()] == [ferrule.CorruptFrameError]


@pytest.mark.parametrize("before", [[], [codecs.Text()]])
def test_json_goes_both_ways(before):
    test = channel_with(codecs.Lines(), *before, codecs.Json(), Echo())
    values = [{"a": [1, 2.5, None]}, "two\nlines é", "", None, False]
    test.receive("".join(json.dumps(it, ensure_ascii=False) + "\n" for it in values).encode())
    assert [json.loads(line) for line in test.take_sent().splitlines()] == values


@pytest.mark.parametrize(
    "frame", [b"", b"{", b"NaN", b"[-Infinity]", b'"\xff"', b'"\\ud800"', b"1 2", b"[" * 500_000], ids=len
)
def test_bad_json_is_a_corrupt_frame(frame):
    test = channel_with(codecs.Lines(), codecs.Json())
    test.receive(frame + b"\n")
    [error] = test.take_errors()
    assert isinstance(error, ferrule.CorruptFrameError) and "not JSON" in str(error)


@pytest.mark.parametrize("value", [float("nan"), b"bytes", {1, 2}])
def test_what_json_cannot_hold_is_not_written(value):
    test = channel_with(codecs.Lines(), codecs.Json())
    test.channel.write(value)
    assert [type(it) for it in test.take_errors()] == [ferrule.UnencodableError]
    assert test.take_sent() == b""


class Words(ferrule.Decoder, ferrule.Encoder):
    """Words that end in a space, or with the input. It keeps all that it is shown."""

    def __init__(self):
        self.shown = []

    def decode(self, ctx, data):
        self.shown.append(data)
        end = data.find(b" ", ctx.seen)
        if end < 0 and not ctx.is_last_input:
            return 0
        ctx.pass_on(data if end < 0 else data[:end])
        return end + 1 or len(data)

    def encode(self, ctx, word):
        ctx.write(word + b" ")


class Decodes(ferrule.Decoder):
    max_frame = 10_000

    def __init__(self, function):
        self.function = function

    def decode(self, ctx, data):
        return self.function(ctx, data)


@pytest.mark.parametrize("piece", [1, 7, 600, 100_000])
def test_a_python_codec_does_not_depend_on_the_split(piece):
    stream = b" ".join(b"w" * size for size in (1, 511, 512, 0, 3000, 2, 1500))
    test = channel_with(Words(), Echo())
    for start in range(0, len(stream), piece):
        test.receive(stream[start : start + piece])
    test.end_input()
    assert test.take_sent() == stream + b" "


def test_a_python_decoder_costs_linear_time_and_may_keep_its_input():
    words, count = Words(), 50_000
    test = channel_with(words)
    test.receive(b"".join(b"%07d " % number for number in range(count)))
    test.receive(b"overwrites the receive buffer ")
    assert len(test.take_messages()) == count + 4
    assert sum(map(len, words.shown)) < count * 600
    assert words.shown[0].startswith(b"0000000 0000001 ")


def test_need_spares_calls_and_max_frame_bounds_it():
    sizes = []

    def decode(ctx, data):
        sizes.append(len(data))
        total = data[0] * 1000
        if len(data) < total:
            ctx.need(total)
            return 0
        return total

    test = channel_with(Decodes(decode))
    for _ in range(50):
        test.receive(b"\5" * 100)
    test.receive(b"\x0b")
    assert sizes == [100, 5000, 1]
    [error] = test.take_errors()
    assert isinstance(error, ferrule.FrameTooLongError) and "11000" in str(error) and "10000" in str(error)


def test_a_python_decoder_cannot_wait_for_ever():
    test = channel_with(Decodes(lambda ctx, data: 0))
    test.receive(bytes(20_000))
    assert [type(it) for it in test.take_errors()] == [ferrule.FrameTooLongError]


@pytest.mark.parametrize(
    ("decode", "expected"),
    [
        (lambda ctx, data: None, TypeError),
        (lambda ctx, data: -1, TypeError),
        (lambda ctx, data: len(data) + 1, TypeError),
        (lambda ctx, data: ctx.pass_on(data) or 0, ferrule.HandlerError),
    ],
)
def test_a_decoder_that_misreports_closes_its_channel(decode, expected):
    test = channel_with(Decodes(decode))
    test.receive(bytes(5000))
    assert ([type(it) for it in test.take_errors()], test.take_messages()) == ([expected], [])
    assert test.close_reason.name == "error"
