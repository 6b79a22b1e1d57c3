"""What a station and a record cost one node, and the servers behind it. Usage: sizing.py [STATIONS]"""

import os
import sys
import time
from pathlib import Path

from cluster import exit_on_signals, running, wait_until
from simulator import simulate

import ferrule

COUNT = int(sys.argv[1]) if sys.argv[1:] else 10_000
RECORDS_PER_SECOND = 2000
PARTS = {"node": "a", "Mosquitto": "broker", "Redis": "redis", "billing": "billing"}


def kilobytes(path: str, field: str) -> int:
    return int(Path(path).read_text().split(f"\n{field}:")[1].split()[0])


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


exit_on_signals()
with running("a") as cluster, ferrule.Engine(loops=1) as engine:
    pids = {part: cluster.processes[name].pid for part, name in PARTS.items()}
    memory = {part: kilobytes(f"/proc/{pid}/status", "VmRSS") for part, pid in pids.items()}
    slab = kilobytes("/proc/meminfo", "Slab")
    descriptors = len(os.listdir(f"/proc/{pids['node']}/fd"))

    stations = simulate(engine, COUNT, cluster.secret, cluster.nodes, COUNT / RECORDS_PER_SECOND)
    wait_until("all have logged in", lambda: all(it.online for it in stations))
    slab = kilobytes("/proc/meminfo", "Slab") - slab
    print(f"node: {cpu_seconds(pids['node']) / COUNT * 1e6:.0f} µs for each login, its start included")
    wait_until("all have made a record", lambda: all(it.watt_hours for it in stations), timeout=60)

    made = sum(it.next_number for it in stations)
    cpu = {part: cpu_seconds(pid) for part, pid in pids.items()}
    time.sleep(8)
    made = sum(it.next_number for it in stations) - made
    for part, pid in pids.items():
        each_record = (cpu_seconds(pid) - cpu[part]) / made * 1e6
        each_station = (kilobytes(f"/proc/{pid}/status", "VmRSS") - memory[part]) * 1024 / COUNT
        print(f"{part}: {each_record:.0f} µs for each record, {each_station:.0f} bytes for each station")
    descriptors = len(os.listdir(f"/proc/{pids['node']}/fd")) - descriptors
    print(f"node: {descriptors} more descriptors for {COUNT} stations")
    # Both ends of each connection are on this machine, and other programs disturb this figure.
    print(f"kernel: {slab * 1024 / COUNT / 2:.0f} bytes for each socket")
