"""Input of any length, made piece by piece so that the peer holds none of it."""

from collections.abc import Callable, Iterable, Iterator

from .rig import KIB

Wire = Callable[[int], Iterable[bytes]]
"""Gives the input for a size."""

BLOCK = 64 * KIB


def repeated(unit: bytes, count: int) -> Iterator[bytes]:
    at_once = max(1, min(count, BLOCK // len(unit)))
    block = unit * at_once
    for _ in range(count // at_once):
        yield block
    yield unit * (count % at_once)


def filler(size: int, unit: bytes = b"x") -> Iterator[bytes]:
    """Exactly `size` bytes: `unit` as often as it fits, and then x."""
    yield from repeated(unit, size // len(unit))
    yield b"x" * (size % len(unit))


def between(start: bytes, end: bytes, unit: bytes = b"x", *, counted: bool = False) -> Wire:
    """Filler between two fixed parts, which are `counted` in the size or not."""

    def wire(size: int) -> Iterator[bytes]:
        yield start
        yield from filler(size - counted * (len(start) + len(end)), unit)
        yield end

    return wire


def in_pieces(piece: int, wire: Wire) -> Wire:
    return lambda size: (block[at : at + piece] for block in wire(size) for at in range(0, len(block), piece))


def portions(size: int, portion: int) -> Iterator[int]:
    return (min(portion, size - at) for at in range(0, size, portion))
