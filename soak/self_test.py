"""Shows that the checker finds each kind of fault, with a server that makes one on purpose."""

import os
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from .programs import FAULTS, Crowd, Loads, Program
from .verdict import PATIENCE, check, wait_for


def framed(payload: bytes) -> bytes:
    return len(payload).to_bytes(4, "big") + payload


def flipped(frame: bytes, index: int) -> bytes:
    changed = bytearray(frame)
    changed[index] ^= 1
    return bytes(changed)


GOODBYE = framed(b"DONE\0\0\0\3")

# What goes back for three requests, and what the checker must find.
CASES: dict[str, tuple[Callable[[bytes, bytes, bytes], bytes], str | None]] = {
    "no fault": (lambda a, b, c: a + b + c + GOODBYE, None),
    "a lost reply": (lambda a, b, c: a + c + GOODBYE, "lost"),
    "a last reply lost in a drain": (lambda a, b, c: a + b + GOODBYE, "lost"),
    "a doubled reply": (lambda a, b, c: a + b + b + c + GOODBYE, "doubled"),
    "two swapped replies": (lambda a, b, c: a + c + b + GOODBYE, "reordered"),
    "a changed bit": (lambda a, b, c: a + flipped(b, -1) + c + GOODBYE, "corrupt"),
    "another client's reply": (lambda a, b, c: a + flipped(b, 11) + c + GOODBYE, "corrupt"),
    "a close with no goodbye": (lambda a, b, c: a + b + c, "broken"),
}


def counts_after(load: Path, reply: Callable[[bytes, bytes, bytes], bytes]) -> Counter[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        ports = [listener.getsockname()[1]] * 3
        with closing(Loads([Program([load, "127.0.0.1", 0, *ports, *Crowd(1)], Path(os.devnull))])) as client:
            client.tell("connect")
            with listener.accept()[0] as peer, peer.makefile("rb") as stream:
                peer.settimeout(PATIENCE)

                def read_frame() -> bytes:
                    return framed(stream.read(int.from_bytes(stream.read(4), "big")))

                read_frame()
                peer.sendall(framed(b"PONG"))
                client.tell("rate 1000")
                peer.sendall(reply(read_frame(), read_frame(), read_frame()))
                peer.shutdown(socket.SHUT_WR)
                wait_for(lambda: client.tell()["awaited"], step=0.01)
            return client.counts


def run(load: Path) -> None:
    for name, (reply, fault) in CASES.items():
        counts = counts_after(load, reply)
        found = {it: counts[it] for it in FAULTS if counts[it]}
        text = ", ".join(f"{count} {it}" for it, count in found.items()) or "nothing"
        check(found == ({fault: 1} if fault else {}), "checker", f"{name}: it finds {text}")
