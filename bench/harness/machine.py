"""Describes the machine, and the versions of the peers."""

import contextlib
import importlib.metadata
import platform
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.harness.processes import CPUS
from bench.harness.programs import BUILD, ROOT


def output_of(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout
    except OSError:
        return ""


def peer_versions() -> Iterator[str]:
    for jar in BUILD.glob("peers/netty/netty-common-*.Final.jar"):
        java = " ".join(output_of("java", "--version").split()[:2])
        yield f"Netty {jar.name.removeprefix('netty-common-').removesuffix('.Final.jar')} on {java}"
    locked = (ROOT / "bench/peers/tokio/Cargo.lock").read_text()
    yield from map(" ".join, re.findall(r'name = "(tokio|hyper)"\nversion = "(.*)"', locked))
    for library in ("libmosquitto", "hiredis"):
        if version := output_of("pkg-config", "--modversion", library).strip():
            yield f"{library} {version}"
    for package in ("uvloop", "httptools", "picows", "websockets", "paho-mqtt", "redis"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            yield f"{package.replace('redis', 'redis-py')} {importlib.metadata.version(package)}"


def describe(seconds: float, rounds: int, other_peers: Sequence[str]) -> str:
    peers = [*peer_versions(), *(f"{it} (added with `--also`)" for it in other_peers)]
    processor = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", processor)
    kind = "virtual machine" if " hypervisor" in processor else "machine"
    kernel = ".".join(platform.release().split(".")[:2])
    return (
        f"Measured on a {len(CPUS)}-core {model[1] if model else platform.machine()} {kind} under Linux "
        f"{kernel}, with Python {platform.python_version()}. A time is the median of {rounds} rounds of "
        f"{seconds} s. The peers are {', '.join(peers)}."
    )
