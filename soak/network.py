"""Network namespaces that have no name, so that the kernel removes them with their last process."""

import ctypes
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x1000_0000, 0x4000_0000
NEAR, FAR = "10.0.0.1", "10.0.0.2"


def run(command: str, wrapper: tuple[str, ...] = (), script: str | None = None) -> str:
    return subprocess.run(
        [*wrapper, *command.split()], input=script, capture_output=True, text=True, check=True
    ).stdout


def isolate() -> bool:
    """Moves this process into a network namespace of its own, and returns whether it could."""
    user, group = os.geteuid(), os.getegid()
    unshare = ctypes.CDLL(None).unshare
    if unshare(CLONE_NEWNET) != 0:
        if unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
            return False
        for name, text in (("setgroups", "deny"), ("uid_map", f"0 {user} 1"), ("gid_map", f"0 {group} 1")):
            Path("/proc/self", name).write_text(text)
    run("ip link set lo up")
    return True


def migrate_accept_queues() -> None:
    """Makes a listener that closes hand its queue to the others on its port. Only after `isolate`."""
    with suppress(OSError):  # Linux has it since 5.14.
        Path("/proc/sys/net/ipv4/tcp_migrate_req").write_text("1")


class Link:
    """A veth pair from this namespace to a far one. Every fault applies to both directions."""

    def __init__(self, far_process: int) -> None:
        self.far = ("nsenter", f"--target={far_process}", "--net")
        self.ends = (((), "near"), (self.far, "far"))
        run(f"ip link add name near type veth peer name far netns {far_process}")
        for (wrapper, device), address in zip(self.ends, (NEAR, FAR), strict=True):
            run(f"ip address add {address}/24 dev {device}", wrapper)
            # Single packets, as on a wire, and not 64 KiB at a time.
            run(f"ip link set dev {device} gso_max_segs 1 up", wrapper)

    def lose(self, percent: int) -> None:
        """On arrival, since TCP hears of a drop on its own side at once."""
        rules = f"""table ip soak {{
            chain arriving {{
                type filter hook input priority 0
                numgen random mod 100 < {percent} counter drop
            }}
        }}"""
        for wrapper, _ in self.ends:
            run("nft --file -", wrapper, rules)

    def stop_losing(self) -> int:
        """Returns how many packets were dropped."""
        listings = [run("nft list table ip soak", wrapper) for wrapper, _ in self.ends]
        for wrapper, _ in self.ends:
            run("nft delete table ip soak", wrapper)
        return sum(int(it.partition("counter packets")[2].split()[0]) for it in listings)

    def narrow(self, megabits: int) -> None:
        for wrapper, device in self.ends:
            run(f"tc qdisc add dev {device} root tbf rate {megabits}mbit burst 32k latency 100ms", wrapper)

    def widen(self) -> tuple[int, int]:
        """Returns the bytes of the busier direction, and how many packets found a queue full."""
        queues = []
        for wrapper, device in self.ends:
            queues += json.loads(run(f"tc -json -stats qdisc show dev {device}", wrapper))
            run(f"tc qdisc delete dev {device} root", wrapper)
        return max(it["bytes"] for it in queues), sum(it["drops"] for it in queues)


@contextmanager
def link() -> Iterator[Link]:
    """Only after `isolate`."""
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as far:
        assert far.stdin and far.stdout
        # Its answer shows that it has left this namespace.
        os.write(far.stdin.fileno(), b"\n")
        if not far.stdout.readline():
            raise SystemExit("cannot make a second network namespace")
        yield Link(far.pid)
