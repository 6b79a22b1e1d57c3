"""Kills and restarts the parts of a cluster under load, and compares the bills with the stations' meters."""

import argparse
import contextlib
import signal
import sqlite3
import sys
import time

import orders
from cluster import Cluster, exit_on_signals, running, wait_until
from simulator import Station, simulate

import ferrule

STARTED = time.monotonic()


def say(text: str) -> None:
    print(f"{time.monotonic() - STARTED:5.1f} s  {text}", flush=True)


def break_things(cluster: Cluster, stations: list[Station], broker_signal: signal.Signals) -> list[Station]:
    """Returns the stations that lost their node."""
    moved = [it for it in stations if it.node == cluster.nodes[0]]
    time.sleep(2)
    say(f"SIGKILL for node a, which has {len(moved)} stations, just as its acknowledgements are due")
    # With the broker frozen, records are sure to be in flight, and to reach billing twice.
    cluster.processes["broker"].send_signal(signal.SIGSTOP)
    time.sleep(0.5)
    cluster.stop("a", signal.SIGKILL)
    cluster.processes["broker"].send_signal(signal.SIGCONT)
    wait_until("all have moved", lambda: all(it.online and it.node == cluster.nodes[1] for it in stations))

    say("SIGKILL for Redis, and for billing, so that acknowledged records gather in the broker")
    cluster.stop("redis", signal.SIGKILL)
    cluster.stop("billing", signal.SIGKILL)
    time.sleep(3)
    say(f"{broker_signal.name} for the broker")
    cluster.stop("broker", broker_signal)
    time.sleep(3)
    say("all three start again")
    cluster.start_broker()
    cluster.start_redis()
    cluster.start_billing()
    return moved


def query(cluster: Cluster, sql: str) -> list[tuple[str, int]]:
    with contextlib.closing(sqlite3.connect(cluster.ledger)) as ledger:
        return ledger.execute(sql).fetchall()


def audit(cluster: Cluster, stations: list[Station]) -> bool:
    made = {(it.name, number) for it in stations for number in range(it.first_number, it.next_number)}
    with contextlib.suppress(TimeoutError):
        count = "SELECT 'all', count(*) FROM records"
        wait_until("billing has caught up", lambda: query(cluster, count)[0][1] >= len(made), timeout=20)
    time.sleep(1)  # For repeats that are still on their way.
    billed = set(query(cluster, "SELECT station, number FROM records"))
    accounts = dict(query(cluster, "SELECT station, watt_hours FROM accounts"))
    wrong = sum(accounts.get(it.name, 0) != it.watt_hours for it in stations)
    say(f"{len(made)} records acknowledged, {len(made - billed)} lost, {len(billed - made)} invented")
    say(f"{wrong} of {len(stations)} accounts differ from their station's meter")
    return billed == made and not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=2000)
    parser.add_argument(
        "--kill-broker", action="store_true", help="SIGKILL in place of SIGTERM: loses records"
    )
    given = parser.parse_args()

    exit_on_signals()
    with running() as cluster, ferrule.Engine(loops=1) as engine:
        stations = simulate(engine, given.stations, cluster.secret, cluster.nodes, interval=1)
        wait_until("all have logged in", lambda: all(it.online for it in stations))
        say(f"{len(stations)} stations are on two nodes, and each makes a record a second")
        moved = break_things(cluster, stations, signal.SIGKILL if given.kill_broker else signal.SIGTERM)

        silent = orders.give("stop", (it.name for it in stations), cluster.mqtt_url, cluster.redis_url)
        reached = sum(not it.is_charging and it.name not in silent for it in moved)
        say(f"the order to stop reached {reached} of {len(moved)} that moved; {len(silent)} were silent")
        if silent or not moved or reached != len(moved):
            sys.exit("FAILED")
        wait_until("all is acknowledged", lambda: not any(it.unacknowledged for it in stations))
        if not audit(cluster, stations):
            sys.exit("FAILED")
    say("passed")


if __name__ == "__main__":
    main()
