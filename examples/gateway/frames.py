"""The stations' protocol. Numbers are big-endian.

| "CS" | length: 2 | command: 1 | body | CRC-32 of all before it: 4 |
                   |<----------------- length --------------------->|
"""

import enum
import hmac
import struct
import zlib

import ferrule
from ferrule import codecs

MAGIC = b"CS"
MAX_BODY = 512
HEADER = struct.Struct("!2sHB")
CHECKSUM_SIZE = 4
KEY_SIZE = 32
READING = struct.Struct("!qI")
"""A record's number, which its station never uses for another, and its watt-hours."""


class Command(enum.IntEnum):
    LOGIN = 1  # The station's key, and its id.
    WELCOME = 2
    PING = 3
    PONG = 4
    RECORD = 5  # A READING, and a note.
    ACK = 6  # The record's READING.
    ORDER = 7  # An order's id, a space, and what to do.
    DONE = 8  # The order's id.


def encode(command: Command, body: bytes = b"") -> bytes:
    frame = HEADER.pack(MAGIC, 1 + len(body) + CHECKSUM_SIZE, command) + body
    return frame + zlib.crc32(frame).to_bytes(CHECKSUM_SIZE, "big")


def decode(frame: bytes) -> tuple[int, bytes]:
    """The command and the body of a frame that `SPLITTER` has found."""
    if len(frame) < HEADER.size + CHECKSUM_SIZE or not frame.startswith(MAGIC):
        raise ferrule.CorruptFrameError("this is not a station's frame")
    if zlib.crc32(frame[:-CHECKSUM_SIZE]) != int.from_bytes(frame[-CHECKSUM_SIZE:], "big"):
        raise ferrule.CorruptFrameError("a frame has a wrong checksum")
    return frame[HEADER.size - 1], frame[HEADER.size : -CHECKSUM_SIZE]


def key_of(secret: bytes, station: str) -> bytes:
    """What a station is given when it is installed. It is good for no other id."""
    return hmac.digest(secret, station.encode(), "sha256")


SPLITTER = codecs.LengthField(
    offset=len(MAGIC), width=2, strip=0, max_frame=HEADER.size + MAX_BODY + CHECKSUM_SIZE, encode=False
)
HEARTBEAT = ferrule.Heartbeat(encode(Command.PING), encode(Command.PONG), interval=30, timeout=10, misses=3)
