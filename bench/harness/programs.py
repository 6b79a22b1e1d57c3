"""Who is measured: Ferrule through each interface, and its peers.

A program gets the scenario as its last argument, and the rest as `BENCH_*` variables in its environment.

A server prints `listening on 127.0.0.1:PORT`. A job prints 0 when it is ready. For each number that it
then reads, it does at least that many operations, and prints how many.
"""

import importlib.util
import shutil
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bench.harness.workloads import SCENARIOS, Workload

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/bench"

Side = Literal["ferrule", "floor", "native", "python"]


@dataclass(frozen=True)
class Program:
    name: str
    side: Side
    command: tuple[str, ...]
    scenarios: Collection[str]
    lacks: str | None = None
    """What it would take to run it."""
    has_several_loops: bool = False

    def runs(self, workload: Workload) -> bool:
        return workload.scenario in self.scenarios and (workload.loops == 1 or self.has_several_loops)


def built(name: str, side: Side, path: str, scenarios: str, needs: str, loops: bool = False) -> Program:
    lacks = None if (BUILD / path).exists() else needs
    return Program(name, side, (str(BUILD / path),), scenarios.split(), lacks, loops)


def module(name: str, side: Side, path: str, scenarios: str, needs: str = "", loops: bool = False) -> Program:
    missing = [it for it in needs.split() if not importlib.util.find_spec(it)]
    lacks = f"the Python package {missing[0]}" if missing else None
    return Program(name, side, (sys.executable, "-m", f"bench.{path}"), scenarios.split(), lacks, loops)


def python_peer(name: str, path: str, scenarios: str, needs: str = "") -> Program:
    return module(name, "python", f"peers.python.{path}", scenarios, f"uvloop {needs}")


def netty() -> Program:
    home = BUILD / "peers/netty"
    is_present = (home / "Peer.class").exists() and shutil.which("java")
    unchecked = ("-Dio.netty.buffer.checkAccessible=false", "-Dio.netty.buffer.checkBounds=false")
    compiles_sooner = "-XX:CompileThresholdScaling=0.3"  # for workloads with few messages a second
    command = ("java", *unchecked, compiles_sooner, "-classpath", f"{home}/*:{home}", "Peer")
    scenarios = [it for it in SCENARIOS if not it.startswith(("mqtt", "redis"))]
    lacks = None if is_present else "the Debian package default-jdk-headless"
    return Program("Netty", "native", command, scenarios, lacks, has_several_loops=True)


SERVERS = " ".join(name for name, it in SCENARIOS.items() if not it.is_job)
JOBS = " ".join(name for name, it in SCENARIOS.items() if it.is_job)
STREAMS = "echo frames lines delimiter fixed udp proxy"
HANDLERS = f"{STREAMS} text threads tasks timers deadlines"
SET_UP = "make bench-setup"

C_SERVERS = built("C", "ferrule", "c/servers", SERVERS, SET_UP, loops=True)
C_JOBS = built("C", "ferrule", "c/jobs", JOBS, SET_UP)
BARE = built("epoll", "floor", "peers/bare", f"{STREAMS} file", SET_UP)
LOAD = str(BUILD / "load")

PROGRAMS = [
    C_SERVERS,
    C_JOBS,
    built("C++", "ferrule", "cpp/servers", SERVERS, SET_UP, loops=True),
    built("C++", "ferrule", "cpp/jobs", JOBS, SET_UP),
    module("Python", "ferrule", "python.servers", SERVERS, loops=True),
    module("Python", "ferrule", "python.jobs", JOBS),
    module("asyncio", "ferrule", "python.async_servers", SERVERS.replace("offload", ""), "uvloop"),
    module("asyncio", "ferrule", "python.async_jobs", JOBS.replace("buffers", ""), "uvloop"),
    BARE,
    netty(),
    built("tokio", "native", "peers/tokio", f"{HANDLERS} buffers", SET_UP, loops=True),
    built("hyper", "native", "peers/tokio", "http post", SET_UP),
    built(
        "libmosquitto",
        "native",
        "peers/mosquitto",
        "mqtt-publish mqtt-receive",
        "the Debian package libmosquitto-dev",
    ),
    built("hiredis", "native", "peers/hiredis", "redis-publish", "the Debian package libhiredis-dev"),
    python_peer("uvloop", "uvloop_servers", f"{HANDLERS} tls offload file"),
    python_peer("uvloop", "uvloop_requests", "requests"),
    python_peer("streams", "uvloop_streams", "echo frames lines"),
    python_peer("httptools", "httptools_peer", "http post http-client", "httptools"),
    python_peer("picows", "picows_peer", "ws wss fanout", "picows"),
    python_peer("websockets", "websockets_peer", "deflate", "websockets"),
    python_peer("paho", "paho_peer", "mqtt-publish mqtt-receive", "paho"),
    python_peer("redis-py", "redis_peer", "redis-publish redis-receive", "redis hiredis"),
    python_peer("bytearray", "bytearray_peer", "buffers"),
]
