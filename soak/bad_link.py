"""Clients in another namespace, behind a link that loses packets and then is too narrow."""

import shutil
import time
from collections.abc import Callable
from subprocess import CalledProcessError

from . import network
from .fleet import Fleet, Tools
from .programs import Crowd, Loads
from .rounds import check_messages, counting
from .verdict import check, skip

CROWD, RATE = Crowd(ordinary=950, large=50), 4000
LOSS_PERCENT, MEGABITS, SECONDS = 3, 20, 10
# Ferrule's defaults, but for a longer stop: a frame's last packet may be lost several times over.
HEARTBEAT, STOP_TIMEOUT = 30, 30


def lose_packets(link: network.Link, fleet: Fleet, clients: Loads, seconds: float) -> None:
    link.lose(LOSS_PERCENT)
    with counting(clients) as rise:
        clients.set_traffic(RATE, is_mixed=True)
        time.sleep(seconds)
        latencies = clients.take_latencies()
        cut = fleet.restart(0).cut
        is_back = clients.wait_for_none("awaited")
    dropped = link.stop_losing()
    check(
        dropped > 0 and rise["checked_large"] > 0 and rise["drained"] > 0 and is_back and not cut,
        "loss",
        f"{LOSS_PERCENT}% each way, {dropped:,} packets: {rise['checked']:,} replies, {latencies}; "
        f"a restart drained {rise['drained']} connections and cut {len(cut)}",
    )


def saturate(link: network.Link, fleet: Fleet, clients: Loads, seconds: float) -> None:
    link.narrow(MEGABITS)
    started = time.monotonic()
    with counting(clients) as rise:
        clients.set_traffic(RATE, is_mixed=True)
        time.sleep(seconds)
    latencies, took = clients.take_latencies(), time.monotonic() - started
    carried, dropped = link.widen()
    megabits = carried * 8 / took / 1e6
    check(
        dropped > 0 and megabits > 0.8 * MEGABITS,
        "saturate",
        f"{megabits:.1f} of {MEGABITS} Mbit/s, {dropped:,} packets found the queue full: "
        f"{rise['checked']:,} replies, {latencies}",
    )


FAULTS: tuple[tuple[Callable[[network.Link, Fleet, Loads, float], None], str, str, str], ...] = (
    (lose_packets, "packet loss", "nft", "nftables"),
    (saturate, "the saturated link", "tc", "iproute2"),
)


def run(tools: Tools, pace: float) -> None:
    with (
        network.link() as link,
        Fleet(tools, network.NEAR, ("C", "C", "Python"), HEARTBEAT, STOP_TIMEOUT) as fleet,
    ):
        clients = fleet.loads(CROWD, link.far)
        with counting(clients) as rise:
            clients.tell("connect")
            check(clients.wait_for_none("awaited"), "connect", f"{sum(CROWD):,} connections to 3 servers")
            fleet.figures()
            for inflict, name, program, package in FAULTS:
                if not shutil.which(program):
                    skip(f"{name}: it needs {program}, from the Debian package {package}")
                    continue
                try:
                    inflict(link, fleet, clients, SECONDS * pace)
                except CalledProcessError as error:
                    skip(f"{name}: this kernel refuses `{' '.join(error.cmd)}`: {error.stderr.strip()}")
                is_done = clients.settle()
                check(is_done, "settle", f"{clients.counts['unanswered']} requests unanswered")
                clients.take_latencies()
        if rise["checked"]:
            check_messages(rise)
        clients.tell("close")
        fleet.check_rest()
