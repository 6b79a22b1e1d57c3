"""Handlers that turn a stream into messages and back. One codec object can serve any number of pipelines."""

import json
from typing import Any, NoReturn

from ferrule._errors import CorruptFrameError, UnencodableError
from ferrule._handlers import Handler
from ferrule._native import Codec, Context, Delimiter, FixedLength, LengthField, Lines, Text

__all__ = ["Codec", "Delimiter", "FixedLength", "Json", "LengthField", "Lines", "Text"]


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not allowed")


_parse = json.JSONDecoder(parse_constant=_refuse_constant).decode
_serialize = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


class Json(Handler):
    """One JSON value in each frame, as UTF-8. It belongs after a codec that finds the frames.

    A frame that is not JSON is a `CorruptFrameError`. Writing a value that JSON cannot hold, such as
    `bytes` or NaN, is an `UnencodableError`. The output has no line breaks, so `Lines` can frame it.
    """

    shareable = True

    def on_message(self, ctx: Context, frame: bytes | str, /) -> None:
        try:
            ctx.pass_on(_parse(frame if isinstance(frame, str) else frame.decode()))
        except (ValueError, RecursionError) as error:
            raise CorruptFrameError(f"a frame of length {len(frame)} is not JSON: {error}") from error

    def on_write(self, ctx: Context, value: Any, /) -> None:
        try:
            text = _serialize(value)
        except (TypeError, ValueError, RecursionError) as error:
            raise UnencodableError(f"cannot write this {type(value).__name__} as JSON: {error}") from error
        ctx.write(text)

    def __repr__(self) -> str:
        return "Json()"
