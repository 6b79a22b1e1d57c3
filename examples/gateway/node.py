"""A gateway node. It keeps nothing of its own, so any number can run, and any may die."""

import argparse
import os
import signal

import live_page
from frames import SPLITTER
from login import Login
from session import Node

import ferrule
from ferrule import mqtt, redis


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Set MQTT_URL, REDIS_URL and STATION_SECRET."
    )
    parser.add_argument("name")
    parser.add_argument("--host", default="127.0.0.1", help="where stations connect")
    parser.add_argument("--port", type=int, default=9000)
    parser.add_argument("--page-port", type=int, default=8000)
    given = parser.parse_args()

    # With one loop, sessions and the broker's callbacks share a thread, and need no locks.
    with ferrule.Engine(loops=1) as engine:
        for signum in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signum, lambda *_: engine.request_stop())
        if url := os.environ.get("REDIS_URL"):  # A single node needs it only for orders.
            redis.Bridge(engine, url, max_delay=2)
        broker = mqtt.Client(engine, os.environ["MQTT_URL"], max_delay=2)
        secret = os.environ["STATION_SECRET"].encode()
        node = Node(given.name, secret, broker, ferrule.Registry(), engine.group(live_page.GROUP))

        rules = ferrule.ListenerOptions(login_timeout=10, max_unauthenticated=10_000)
        stations = engine.listen(
            given.host, given.port, lambda it: it.add(SPLITTER, Login(node)), options=rules
        )
        page = engine.listen("127.0.0.1", given.page_port, live_page.setup)
        print(f"node {node.name}: stations on port {stations.port}, page on port {page.port}", flush=True)
        engine.wait()


if __name__ == "__main__":
    main()
