"""A server's CPU time per pipelined frame: an `async def` handler against asyncio streams, on uvloop."""

import contextlib
import socket
import sys
import time
from pathlib import Path

from asyncio_common import ANSWER, HOST, PAYLOAD, framed, report, running_server

CONNECTIONS, DEPTH = 64, 256
ROUNDS, ROUND_SECONDS = 12, 0.4

HERE = Path(__file__).parent
SERVERS: dict[str, list[Path | str]] = {
    "ferrule": [HERE.parent / "examples/python/async_frame_ack.py"],
    "uvloop streams": [HERE / "asyncio_streams_server.py"],
    "uvloop streams, gathering": [HERE / "asyncio_streams_server.py", "--gather"],
}


def cpu_nanoseconds(pid: int) -> int:
    return sum(int(it.read_text().split()[0]) for it in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def measure(pid: int, port: int) -> float:
    requests, answers = framed(PAYLOAD) * DEPTH, framed(ANSWER) * DEPTH
    with contextlib.ExitStack() as stack:
        peers = [stack.enter_context(socket.create_connection((HOST, port), 10)) for _ in range(CONNECTIONS)]
        readers = [stack.enter_context(peer.makefile("rb")) for peer in peers]
        frames, before, deadline = 0, cpu_nanoseconds(pid), time.monotonic() + ROUND_SECONDS
        while time.monotonic() < deadline:
            for peer in peers:
                peer.sendall(requests)
            if any(reader.read(len(answers)) != answers for reader in readers):
                sys.exit("a server's answers were wrong")
            frames += CONNECTIONS * DEPTH
        return (cpu_nanoseconds(pid) - before) / frames


def main() -> None:
    rounds: dict[str, list[float]] = {name: [] for name in SERVERS}
    with contextlib.ExitStack() as stack:
        servers = {
            name: stack.enter_context(running_server(sys.executable, *it)) for name, it in SERVERS.items()
        }
        for _ in range(ROUNDS):
            for name, (pid, port) in servers.items():
                rounds[name].append(measure(pid, port))
    title = f"Server CPU per frame, {CONNECTIONS} connections x {DEPTH} frames of {len(PAYLOAD)} B"
    report(title, rounds, "of at most 0.50")


main()
