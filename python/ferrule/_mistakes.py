"""Notices handlers and set-ups that would do nothing, and says what was probably meant."""

import inspect
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from ferrule._native import Codec, Pipeline
from ferrule._native.clients import Requests
from ferrule._native.offload import Offload

_NATIVE_STAGES = (Codec, Offload, Requests)
_SETUP_EXAMPLE = "such as `lambda pipeline: pipeline.add(codecs.Lines(), Mine())`"

# What asyncio, Netty and other libraries call each callback.
_OTHER_NAMES = {
    "on_open": ("connection_made", "channel_active", "on_connect", "on_connected"),
    "on_message": ("data_received", "datagram_received", "channel_read", "on_data", "on_read"),
    "on_input_closed": ("eof_received", "on_eof"),
    "on_error": ("exception_caught", "on_exception"),
    "on_closed": ("connection_lost", "channel_inactive", "on_disconnect", "on_disconnected"),
}
_CODEC_BASES = {"decode": "Decoder", "encode": "Encoder"}


def warn_of_unused_callbacks(handler_class: type, base: type) -> None:
    """Only a warning, since code outside the class may have a use for such a method."""
    own_classes = [it for it in handler_class.__mro__ if it is not base]
    for name, method in vars(handler_class).items():
        if not isinstance(method, FunctionType) or name in vars(base):
            continue
        advice = _advice(name, method.__code__, own_classes, base)
        if advice and name not in _names_used_by(own_classes):
            text = f"Ferrule never calls {handler_class.__name__}.{name}; {advice}"
            warnings.warn_explicit(
                text, UserWarning, method.__code__.co_filename, method.__code__.co_firstlineno
            )


def _advice(name: str, code: CodeType, classes: list[type], base: type) -> str | None:
    if needed := _CODEC_BASES.get(name):
        is_derived = any(it.__name__ == needed for it in classes)
        return None if is_derived or code.co_argcount != 3 else f"derive the class from ferrule.{needed}"
    meant = [callback for callback, others in _OTHER_NAMES.items() if name in others]
    if not meant and name.startswith("on"):
        import difflib  # Few programs get here.

        meant = difflib.get_close_matches(name.lower(), vars(base), n=1, cutoff=0.85)
    if meant and not any(meant[0] in vars(it) for it in classes):
        return f"did you mean {meant[0]}?"
    return None


def _names_used_by(classes: list[type]) -> Iterator[str]:
    codes = [it.__code__ for owner in classes for it in vars(owner).values() if isinstance(it, FunctionType)]
    while codes:
        code = codes.pop()
        yield from code.co_names
        codes += [it for it in code.co_consts if isinstance(it, CodeType)]


def not_a_handler(given: Any, base: type) -> TypeError:
    if isinstance(given, _NATIVE_STAGES):
        return TypeError(f"only a Handler can be offloaded; add {given!r} to the pipeline itself")
    advice = ""
    if isinstance(given, type):
        is_stage = issubclass(given, (base, *_NATIVE_STAGES))
        advice = (
            f"; write {given.__name__}()" if is_stage else "; derive it from ferrule.Handler, and call it"
        )
    elif isinstance(given, list | tuple):
        advice = "; give each as an argument of its own"
    elif callable(given):
        advice = "; put the code in the on_message of a ferrule.Handler"
    return TypeError(f"a pipeline takes instances of Handler and codecs, not {given!r}{advice}")


def check_setup(setup: Any, base: type) -> None:
    if not callable(setup) or (isinstance(setup, type) and issubclass(setup, (base, *_NATIVE_STAGES))):
        raise TypeError(f"the set-up must be a callable that adds handlers, {_SETUP_EXAMPLE}, not {setup!r}")
    if inspect.iscoroutinefunction(setup):
        raise _async_setup()


def check_setup_result(result: object, pipeline: Pipeline, base: type) -> None:
    if inspect.iscoroutine(result):
        result.close()
        raise _async_setup()
    parts = result if isinstance(result, list | tuple) else [result]
    if any(isinstance(it, (base, *_NATIVE_STAGES)) for it in parts) and not pipeline.names:
        raise TypeError(f"a set-up must add its handlers and not return them, {_SETUP_EXAMPLE}")


def _async_setup() -> TypeError:
    return TypeError("a set-up must be a plain function; await in a handler's async def on_open instead")
