"""Measures a server that answers frames over TLS. Usage: tls_measure.py COMMAND..., which prints its port."""

import contextlib
import os
import resource
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path

HOST = "127.0.0.1"
CPUS = sorted(os.sched_getaffinity(0))
CROWD = 5000
CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
CONTEXT.check_hostname, CONTEXT.verify_mode = False, ssl.CERT_NONE
# A server that lacks the system's first choice would answer a hello with a cheap request to retry.
CONTEXT.set_ecdh_curve("prime256v1")


def dial(port: int) -> ssl.SSLSocket:
    plain = socket.create_connection((HOST, port), timeout=10)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return CONTEXT.wrap_socket(plain)


def ping(peer: ssl.SSLSocket) -> float:
    start = time.perf_counter()
    peer.sendall(b"\0\0\0\x0812345678")
    assert peer.recv(12) == b"\0\0\0\x0812345678"
    return time.perf_counter() - start


def frames(port: int, pid: int) -> None:
    for name, shape in [
        ("64 B, 256 in flight", (64, 256, 64)),
        ("64 B, 1", (64, 1, 64)),
        ("256 KiB", (4, 1, 1 << 18)),
    ]:
        command = ["build/bench/tls_load", *map(str, (port, pid, *shape, 0.5))]
        best = min(float(subprocess.check_output(command, timeout=10)) for _ in range(5))
        print(f"frames of {name}: {best:,.1f} ns of CPU each")


def idle(port: int, pid: int) -> None:
    def resident() -> int:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize()

    with contextlib.ExitStack() as stack:
        for number in range(2500):
            if number == 500:
                before = resident()
            ping(stack.enter_context(dial(port)))
        print(f"an idle connection: {(resident() - before) / 2000:,.0f} resident bytes")


def storm(port: int, pid: int) -> None:
    """A crowd says hello at once, while one established connection keeps asking."""
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        CONTEXT.wrap_bio(ssl.MemoryBIO(), outgoing).do_handshake()
    hello = outgoing.read()
    with contextlib.ExitStack() as stack:
        regular = stack.enter_context(dial(port))
        crowd = [stack.enter_context(socket.create_connection((HOST, port))) for _ in range(CROWD)]
        time.sleep(0.5)
        start, waits = time.perf_counter(), []
        for peer in crowd:
            peer.sendall(hello)
        while crowd:
            waits.append(ping(regular))
            with contextlib.suppress(BlockingIOError):
                while crowd and crowd[-1].recv(1, socket.MSG_DONTWAIT) == hello[:1]:
                    crowd.pop()
            assert time.perf_counter() < start + 10, "some hellos got no answer"
        print(
            f"{CROWD} hellos at once: answered in {time.perf_counter() - start:.2f} s; meanwhile a round "
            f"trip took {sorted(waits)[len(waits) // 2] * 1e3:.1f} ms, at most {max(waits) * 1e3:.1f} ms"
        )


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    os.sched_setaffinity(0, CPUS[:1])
    with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True) as server:
        try:
            os.sched_setaffinity(0, CPUS[-1:])
            assert server.stdout
            port = int(server.stdout.readline().rpartition(":")[2])
            for measure in (idle, frames, storm):
                measure(port, server.pid)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
