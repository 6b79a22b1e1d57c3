"""Holds many connections through traffic and faults, and fails if a message or a resource goes astray."""

import argparse
import os
import resource
import shutil
import sys
import time
from pathlib import Path

from . import bad_link, network, self_test
from .fleet import MOST_PER_LOAD, Tools
from .rounds import Rounds
from .verdict import failures, skip, skipped

DESCRIPTORS = 20_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m soak", description=__doc__)
    parser.add_argument("server", type=Path, help="the program built from server.c")
    parser.add_argument("load", type=Path, help="the program built from load/")
    parser.add_argument("--connections", type=int, default=100_000, help="from 2,000 to 100,000, the default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pace", type=float, default=1, help="a factor for the length of each phase")
    parser.add_argument("--no-link", action="store_true", help="leave out the lossy and saturated link")
    arguments = parser.parse_args()
    if not 2000 <= arguments.connections <= 100_000 or not 0.2 <= arguments.pace <= 10:
        parser.error("--connections must be from 2,000 to 100,000, and --pace from 0.2 to 10")
    return arguments


def raise_descriptor_limit(connections: int) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    needed = DESCRIPTORS if connections > MOST_PER_LOAD else connections
    if most < needed:
        sys.exit(f"this needs {needed:,} descriptors a process and may have {most:,}: lower --connections")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def main() -> None:
    arguments, started = parse_arguments(), time.monotonic()
    raise_descriptor_limit(arguments.connections)
    tools = Tools(arguments.server, arguments.load, arguments.load.with_name("log.txt"))
    tools.log.write_text("")
    os.environ["PATH"] += ":/usr/sbin:/sbin"

    is_isolated = bool(shutil.which("ip")) and network.isolate()
    if is_isolated:
        network.migrate_accept_queues()
    else:
        skip(
            "packet loss and the saturated link: they need the right to make network namespaces, and ip from "
            "the Debian package iproute2. The rest runs on the host's loopback."
        )

    print("the checker, against a faulty server", flush=True)
    self_test.run(tools.load)
    with Rounds(tools, arguments.connections, arguments.pace) as rounds:
        for number in range(1, arguments.rounds + 1):
            print(f"round {number}, at {time.monotonic() - started:.0f} s", flush=True)
            rounds.run_one()
    if is_isolated and not arguments.no_link:
        print(f"a bad link, at {time.monotonic() - started:.0f} s", flush=True)
        bad_link.run(tools, arguments.pace)

    took = time.monotonic() - started
    print(f"{len(failures)} failed and {len(skipped)} skipped in {took:.0f} s; the log is {tools.log}")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
