"""Servers that share their ports, and what must hold for them at rest."""

import socket
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .programs import Crowd, Figures, Loads, Program, Server
from .verdict import check, mebibytes, wait_for

# With room for the clients of restarted servers, under a limit of 20,000 descriptors.
MOST_PER_LOAD = 17_000

# docs/testing.md gives the reasons for these bounds.
HEAP_ONCE, HEAP_PER_CONNECTION, HEAP_GROWTH, OBJECTS_ONCE = 1280 << 10, 32, 256 << 10, 1000
RESIDENT_ONCE = {"C": 10 << 20, "Python": 14 << 20}

# Loops give memory back within this time.
TRIM_SECONDS = 4


@dataclass
class Tools:
    server: Path
    load: Path
    log: Path


class Holdings(NamedTuple):
    channels: int
    descriptors: int
    timers: int
    live_buffers: int
    buffered_bytes: int
    heap: int
    objects: int
    resident: int

    @staticmethod
    def of(server: Server) -> "Holdings":
        it = server.figures()
        timers, buffers, buffered = map(it.value, ("loop_timers", "pool_live_buffers", "buffered_bytes"))
        channels, descriptors = it.value("channels_open"), server.descriptors()
        return Holdings(
            channels, descriptors, timers, buffers, buffered, it.heap, it.objects, server.resident()
        )


class Member:
    """A server, and its history."""

    def __init__(self, language: str, server: Server) -> None:
        self.language, self.server = language, server
        self.start = Holdings.of(server)
        self.rests: list[Holdings] = []
        self.most_channels = 0

    def excess(self, now: Holdings) -> list[str]:
        """What is not back at its start."""
        table = HEAP_PER_CONNECTION * self.most_channels
        allowed = {"heap": HEAP_ONCE + table, "objects": OBJECTS_ONCE}
        allowed["resident"] = RESIDENT_ONCE[self.language] + table
        found = [
            f"{name} {before:,} -> {after:,}"
            for name, before, after in zip(Holdings._fields, self.start, now, strict=True)
            if abs(after - before) > allowed.get(name, 0)
        ]
        if self.rests and now.heap > self.rests[0].heap + HEAP_GROWTH + table // 2:
            found.append(f"heap {self.rests[0].heap:,} -> {now.heap:,} since the first round")
        return found


class Fleet(ExitStack):
    def __init__(
        self, tools: Tools, host: str, languages: Sequence[str], heartbeat: float, stop_timeout: float
    ) -> None:
        super().__init__()
        self.tools, self.host = tools, host
        self.ports = [self.reserve_port() for _ in range(3)]
        self.arguments = (host, round(heartbeat * 1000), round(stop_timeout * 1000), *self.ports)
        self.members = [self.start(language) for language in languages]
        self.retired: list[Figures] = []

    def reserve_port(self) -> int:
        holder = self.enter_context(socket.socket())
        holder.bind((self.host, 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        return int(holder.getsockname()[1])

    def start(self, language: str) -> Member:
        program = [self.tools.server] if language == "C" else [sys.executable, "-m", "soak.server"]
        server = Server([*program, *self.arguments], self.tools.log)
        self.callback(server.close)
        return Member(language, server)

    def loads(self, crowd: Crowd, wrapper: Sequence[str] = ()) -> Loads:
        """`wrapper` runs them in another namespace."""
        count = max(2, -(-sum(crowd) // MOST_PER_LOAD))
        loads = Loads([])
        self.callback(loads.close)
        for index in range(count):
            arguments = (self.host, 0 if wrapper else index + 1, *self.ports, *crowd.share(index, count))
            loads.programs.append(Program([*wrapper, self.tools.load, *arguments], self.tools.log))
        return loads

    def figures(self) -> list[Figures]:
        figures = [it.server.figures() for it in self.members]
        for member, it in zip(self.members, figures, strict=True):
            member.most_channels = max(member.most_channels, it.value("channels_open"))
        return figures

    def closed_other_than(self, *reasons: str) -> int:
        """By every server so far."""
        name = "channels_closed_total"
        return sum(
            it.value(name) - sum(it.value(name, reason=reason) for reason in reasons)
            for it in self.figures() + self.retired
        )

    def restart(self, index: int) -> Figures:
        """Starts a successor, and then drains the server. Returns its last figures."""
        old = self.members[index]
        self.members[index] = self.start(old.language)
        # Clients reach a successor at once, so it cannot be measured at rest. It is the same program.
        self.members[index].start = old.start
        self.retired.append(old.server.stop())
        return self.retired[-1]

    def check_rest(self) -> None:
        """Once the clients have gone."""
        time.sleep(TRIM_SECONDS)
        wait_for(lambda: not any(it.excess(Holdings.of(it.server)) for it in self.members), 10, step=1)
        for it in self.members:
            now = Holdings.of(it.server)
            excess = it.excess(now)
            it.rests.append(now)
            objects = f", {now.objects - it.start.objects:+,} objects" if now.objects else ""
            check(
                not excess,
                "rest",
                f"{it.language} server, round {len(it.rests)} of its life: {now.descriptors} descriptors, "
                f"{now.timers} timers, {now.live_buffers} buffers, "
                f"heap {(now.heap - it.start.heap) >> 10:+,} KiB{objects}, "
                f"resident {mebibytes(now.resident)} (from {mebibytes(it.start.resident)})"
                + "".join(f"; NOT BACK: {text}" for text in excess),
            )
