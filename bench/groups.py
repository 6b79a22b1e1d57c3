"""The server's processor time for broadcasts, idle timers and files, on loopback.

Usage: groups.py {broadcast|idle|file} NAME=COMMAND...

Each COMMAND takes the modes of groups_server.c. Servers share one core and take turns; this runs on another.
"""

import contextlib
import multiprocessing
import os
import resource
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
MEMBERS, CONNECTIONS, FILE_SIZE = 1000, 15_000, 1 << 30
ROOM = bytearray(1 << 20)


def framed(size: int) -> bytes:
    return size.to_bytes(4, "big") + bytes(size)


FRAME = framed(32)


def receive(peer: socket.socket, size: int) -> None:
    if peer.recv_into(ROOM, size, socket.MSG_WAITALL) != size:
        sys.exit("the server has closed a connection")


class Server(contextlib.ExitStack):
    def __init__(self, command: str, *arguments: str) -> None:
        super().__init__()
        line = ["taskset", "-c", str(SERVER_CORE), *shlex.split(command), *arguments]
        self.process = self.enter_context(subprocess.Popen(line, stdout=subprocess.PIPE, text=True))
        self.callback(self.process.kill)
        assert self.process.stdout
        self.port = int(self.process.stdout.readline().rpartition(":")[2])
        self.peers: list[socket.socket] = []

    def dial(self) -> socket.socket:
        peer = self.enter_context(socket.create_connection(("127.0.0.1", self.port)))
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.peers.append(peer)
        return peer

    def nanoseconds(self) -> int:
        return time.clock_gettime_ns(~self.process.pid << 3 | 2)  # Linux's number for the process's CPU clock

    def peak_mebibytes(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def compare(
    title: str, servers: dict[str, Server], work: Callable[[Server], int], rounds: int, warm_up: int
) -> None:
    """`work` returns how many units it has done. Ratios are to the first server, round by round."""
    costs: dict[str, list[float]] = {name: [] for name in servers}
    for number in range(warm_up + rounds):
        for name in list(servers)[:: -1 if number % 2 else 1]:
            before = servers[name].nanoseconds()
            units = work(servers[name])
            costs[name].append((servers[name].nanoseconds() - before) / units)
    first = next(iter(costs.values()))[warm_up:]
    for name, all_costs in costs.items():
        measured = all_costs[warm_up:]
        ratio = statistics.median(ours / theirs for ours, theirs in zip(measured, first, strict=True))
        print(f"{title:32} {name:10} {statistics.median(measured):10.1f} ns {ratio:7.3f}x", flush=True)


def broadcast(commands: dict[str, str], mode: str) -> None:
    with contextlib.ExitStack() as stack:
        servers = {name: stack.enter_context(Server(command, mode)) for name, command in commands.items()}
        for server in servers.values():
            for _ in range(MEMBERS):
                receive(server.dial(), 4)
        for burst, repeats in (256, 4), (32, 12), (1, 20):

            def work(server: Server, burst: int = burst, repeats: int = repeats) -> int:
                for _ in range(repeats):
                    server.peers[0].sendall(FRAME * burst if mode == "room" else framed(burst))
                    for peer in reversed(server.peers):
                        receive(peer, len(FRAME) * burst)
                return repeats * burst * MEMBERS

            compare(f"{mode}, bursts of {burst}", servers, work, rounds=7, warm_up=8 if burst == 256 else 3)


def echo_load(server: Server, orders: Connection) -> None:
    """Has a process for each server, since one may not be allowed the descriptors for both."""
    peers = [server.dial() for _ in range(CONNECTIONS)]
    while depth := orders.recv():
        for start in range(0, CONNECTIONS, 100):
            for peer in peers[start : start + 100]:
                peer.send(FRAME * depth)
            for peer in peers[start : start + 100]:
                receive(peer, len(FRAME) * depth)
        orders.send(CONNECTIONS * depth)


def idle(command: str) -> None:
    with Server(command, "echo") as plain, Server(command, "idle") as timed:
        loads, fork = {}, multiprocessing.get_context("fork")
        for server in plain, timed:
            loads[server], orders = fork.Pipe()
            fork.Process(target=echo_load, args=(server, orders), daemon=True).start()
        for depth in 1, 32:

            def work(server: Server, depth: int = depth) -> int:
                loads[server].send(depth)
                return int(loads[server].recv())

            compare(f"echo, {depth} in flight", {"plain": plain, "idle": timed}, work, rounds=25, warm_up=2)


def file(commands: dict[str, str]) -> None:
    def work(server: Server) -> int:
        with server.dial() as peer:
            for _ in range(FILE_SIZE // len(ROOM)):
                receive(peer, len(ROOM))
        return FILE_SIZE >> 20

    with tempfile.NamedTemporaryFile() as source, contextlib.ExitStack() as stack:
        source.writelines([os.urandom(1 << 20)] * (FILE_SIZE >> 20))
        source.flush()
        servers = {
            name: stack.enter_context(Server(it, "file", source.name)) for name, it in commands.items()
        }
        before = {name: server.peak_mebibytes() for name, server in servers.items()}
        compare("a MiB of a 1 GiB file", servers, work, rounds=15, warm_up=5)
        for name, server in servers.items():
            print(
                f"{name}: peak memory {before[name]:.1f} MiB before, {server.peak_mebibytes():.1f} MiB after"
            )


def main() -> None:
    commands = dict(argument.split("=", 1) for argument in sys.argv[2:])
    os.sched_setaffinity(0, {LOAD_CORE})
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    match sys.argv[1:]:
        case ["broadcast", _, *_]:
            broadcast(commands, "room")
            broadcast(commands, "producer")
        case ["idle", _]:
            idle(*commands.values())
        case ["file", _, *_]:
            file(commands)
        case _:
            sys.exit(__doc__)


main()
