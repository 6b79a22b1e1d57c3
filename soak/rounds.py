"""One round on loopback: idle, rising traffic, rolling restarts, a storm, and rest."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from .fleet import Fleet, Tools
from .programs import FAULTS, Crowd, Loads
from .verdict import check, mebibytes, wait_for

# The first five live through every round.
LANGUAGES = ("C", "C", "C", "C", "Python", "C", "C", "Python")
RESTARTED = (5, 6, 7)

HEARTBEAT, STOP_TIMEOUT, STEP_SECONDS = 10, 5, 8
# Requests a second for each connection, and whether the other roles are played.
STEPS = ((0.1, False), (0.2, True), (0.6, True), (1.5, True))
STEADY_RATE = 0.1


def crowd_of(connections: int) -> Crowd:
    percent, permille = max(10, connections // 100), max(10, connections // 1000)
    # The pools do not grow with the connections, so neither does the load that fills them.
    special = Crowd(0, slow=percent, large=permille, breaker=percent // 2, work=200, mute=permille)
    return special._replace(ordinary=connections - sum(special))


@contextmanager
def counting(loads: Loads) -> Iterator[Counter[str]]:
    """Gives by how much the counts have risen in the block."""
    rise: Counter[str] = Counter()
    before = loads.tell()
    yield rise
    rise.update(loads.tell() - before)


def check_messages(rise: Counter[str]) -> None:
    check(
        rise["checked"] > 0 and not any(rise[fault] for fault in FAULTS),
        "messages",
        f"{rise['checked']:,} checked ({mebibytes(rise['checked_bytes'])}): "
        + ", ".join(f"{rise[fault]} {fault}" for fault in FAULTS),
    )


class Rounds(Fleet):
    def __init__(self, tools: Tools, connections: int, pace: float) -> None:
        self.heartbeat = max(HEARTBEAT * pace, 4)
        super().__init__(tools, "127.0.0.1", LANGUAGES, self.heartbeat, STOP_TIMEOUT)
        self.connections, self.pace = connections, pace
        self.crowd = crowd_of(connections)
        self.clients = self.loads(self.crowd)

    def run_one(self) -> None:
        with counting(self.clients) as rise:
            self.connect()
            self.idle()
            self.raise_traffic()
            with counting(self.clients) as in_restarts:
                reported_cuts = self.restart_some()
            self.settle()
            self.storm()
            self.settle()
        check_messages(rise)
        self.check_closes(rise, in_restarts["refused"], reported_cuts)
        self.clients.tell("close")
        self.check_rest()

    def connect(self) -> None:
        before = [it.server.resident() for it in self.members]
        started = time.monotonic()
        self.clients.tell("connect")
        is_done = self.clients.wait_for_none("awaited")
        took = time.monotonic() - started
        channels, growth = Counter[str](), Counter[str]()
        for it, figures, resident in zip(self.members, self.figures(), before, strict=True):
            channels[it.language] += figures.value("channels_open")
            growth[it.language] += it.server.resident() - resident
        check(
            is_done and channels.total() == self.connections,
            "connect",
            f"{channels.total():,} connections to {len(self.members)} servers in {took:.1f} s; "
            + "resident memory "
            + ", ".join(f"{growth[it] / channels[it]:,.0f} B each in {it}" for it in channels),
        )

    def idle(self) -> None:
        def cpu_seconds() -> float:
            return sum(it.server.cpu_seconds() for it in self.members)

        def pings() -> int:
            return sum(it.value("written_messages_total") for it in self.figures())

        pings_before = pings()
        started, cpu_before = time.monotonic(), cpu_seconds()
        time.sleep(2 * self.heartbeat)
        cpu, took = cpu_seconds() - cpu_before, time.monotonic() - started
        sent = pings() - pings_before
        # The mute ones may have been given up already, and be back.
        unpinged = self.clients.tell()["unpinged"]
        check(
            unpinged <= self.crowd.mute,
            "idle",
            f"{sent:,} heartbeats in {took:.0f} s took {cpu / took:.1%} of a core in all servers together; "
            f"{unpinged} connections had none",
        )

    def raise_traffic(self) -> None:
        most: Counter[str] = Counter()
        with counting(self.clients) as mixed:
            for rate, is_mixed in STEPS:
                self.clients.set_traffic(rate * self.connections, is_mixed)
                self.clients.take_latencies()
                started = time.monotonic()
                with counting(self.clients) as rise:
                    time.sleep(STEP_SECONDS * self.pace)
                took = time.monotonic() - started
                check(
                    rise["checked"] > 0,
                    "traffic",
                    f"{rate * self.connections:,.0f} requests a second{' and the mix' if is_mixed else ''}: "
                    f"{rise['checked'] / took:,.0f} replies and "
                    f"{mebibytes(rise['checked_bytes'] / took)} a second, {self.clients.take_latencies()}",
                )
                most |= self.strain()
        kinds = ("checked_large", "checked_slow", "checked_work", "reset")
        check(
            all(mixed[kind] for kind in kinds) and all(most[kind] for kind in self.strain()),
            "mix",
            f"{mixed['checked_large']:,} large frames; {mixed['reset']:,} resets in mid-frame; "
            f"{self.crowd.slow:,} slow readers with a backlog of {mebibytes(most['backlog'])}, "
            f"{most['backed_up']} past the pause mark; {most['queued']:,} messages waiting for workers, "
            f"{most['waiting']} channels paused for them",
        )

    def strain(self) -> Counter[str]:
        """What shows that the mix has its effect."""
        strain: Counter[str] = Counter()
        for it in self.figures():
            strain.update(
                backlog=it.value("pending_bytes", place="backlog"),
                backed_up=it.value("channels_paused", cause="backlog"),
                queued=it.value("workers_queued"),
                waiting=it.value("channels_paused", cause="handler"),
            )
        return strain

    def restart_some(self) -> int:
        """Returns how many connections the servers say that they have cut."""
        self.clients.set_traffic(STEADY_RATE * self.connections, is_mixed=True)
        cuts = 0
        for index in RESTARTED:
            started = time.monotonic()
            with counting(self.clients) as rise:
                last = self.restart(index)
                is_back = self.clients.wait_for_none("awaited")
            cuts += len(last.cut)
            # Only a slow reader cannot take its replies by the deadline.
            others = [peer for peer in last.cut if peer.split(".")[2:3] != [str(Crowd._fields.index("slow"))]]
            check(
                is_back and rise["drained"] > 0 and not others and not last.value("pool_live_buffers"),
                "restart",
                f"a {self.members[index].language} server in {time.monotonic() - started:.1f} s: "
                f"{rise['drained']:,} connections drained, {len(last.cut) - len(others)} slow readers and "
                f"{len(others)} others cut, {last.value('pool_live_buffers')} buffers left; "
                + self.clients.take_latencies(),
            )
        return cuts

    def settle(self) -> None:
        started = time.monotonic()
        is_done = self.clients.settle()
        left = self.clients.counts["unanswered"]
        check(is_done, "settle", f"{left} requests unanswered after {time.monotonic() - started:.1f} s")

    def storm(self) -> None:
        self.clients.set_traffic(STEADY_RATE * self.connections, is_mixed=True)
        time.sleep(2 * self.pace)
        started = time.monotonic()
        self.clients.tell("connect")
        # Snapshots go on meanwhile, as a monitor's would.
        is_done = wait_for(lambda: self.figures() and self.clients.tell()["awaited"] == 0)
        took = time.monotonic() - started
        time.sleep(2 * self.pace)
        # The dropped ones must not wait for a heartbeat to be noticed.
        is_tidy = wait_for(lambda: self.open_channels() <= self.connections, self.heartbeat / 2)
        check(
            is_done and is_tidy,
            "storm",
            f"all dropped under traffic, and served again in {took:.1f} s; "
            f"{'none' if is_tidy else 'some'} of the old ones stayed open",
        )

    def open_channels(self) -> int:
        return sum(it.value("channels_open") for it in self.figures())

    def check_closes(self, rise: Counter[str], refused_in_restarts: int, reported_cuts: int) -> None:
        """A connection that is accepted just as its server stops is closed unserved."""
        refused = rise["refused"] - refused_in_restarts
        unexpected = self.closed_other_than("peer_closed", "io", "engine_stopped", "idle")
        check(
            rise["timed_out"] > 0 and rise["cut"] <= reported_cuts and not refused and not unexpected,
            "closes",
            f"{rise['timed_out']:,} mute peers given up; {rise['cut']} slow readers saw a cut, of "
            f"{reported_cuts} reported; {refused_in_restarts} connects failed in restarts and "
            f"{refused} at other times; {unexpected} closes for other reasons",
        )
