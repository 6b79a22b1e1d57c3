"""Runs the whole example with 20 stations, until Ctrl-C."""

import os
import signal
import sys

from cluster import HERE, HOST, exit_on_signals, running
from simulator import simulate

import ferrule

exit_on_signals()
with running() as cluster, ferrule.Engine(loops=1) as engine:
    simulate(engine, 20, cluster.secret, cluster.nodes, interval=1)
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: engine.request_stop())
    orders = f"{os.path.relpath(sys.executable)} {os.path.relpath(HERE / 'orders.py')}"
    print(f"The page:      http://{HOST}:{cluster.ports['page a']}/")
    print(f"The ledger:    {cluster.ledger}")
    print(f"Give an order: MQTT_URL={cluster.mqtt_url} REDIS_URL={cluster.redis_url} {orders} stop station-1")
    print(f"Kill node b:   kill -9 {cluster.processes['b'].pid}")
    print("Ctrl-C stops it all, and removes the ledger.", flush=True)
    engine.wait()
