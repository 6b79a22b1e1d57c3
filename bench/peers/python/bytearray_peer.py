"""The buffer job with the standard library's types."""

import struct

from bench.settings import PAYLOAD, SIZE, batches

LENGTH = struct.Struct(">I")


def use_buffers() -> None:
    for count in batches():
        for _ in range(count):
            buffer = bytearray(LENGTH.pack(SIZE))
            buffer += PAYLOAD
            assert len(memoryview(buffer)[4 : 4 + LENGTH.unpack_from(buffer)[0]]) == SIZE


use_buffers()
