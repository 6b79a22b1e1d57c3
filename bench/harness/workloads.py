"""What is measured: scenarios, and the sizes and counts at which each runs."""

from dataclasses import dataclass
from typing import Literal

Upstream = Literal["echo", "http", "mosquitto", "redis"]


@dataclass(frozen=True)
class Scenario:
    behaviour: str
    is_job: bool = False
    """A job does the work itself. Any other program is a server, under the load generator."""
    upstream: Upstream | None = None
    fed_by: str | None = None
    """A job that sends what this one receives."""


SCENARIOS = {
    "echo": Scenario("Sends all bytes back."),
    "frames": Scenario("Answers each length-prefixed frame with its first 8 bytes."),
    "lines": Scenario("Sends each line back."),
    "delimiter": Scenario("Sends back each message that ends in NUL."),
    "fixed": Scenario("Sends back each record of a fixed size."),
    "text": Scenario("Sends each line back, checked or decoded as UTF-8. The lines are not ASCII."),
    "tls": Scenario("Sends each frame back, over TLS 1.3 with AES-128-GCM and a P-256 certificate."),
    "http": Scenario("Answers a GET that has four headers with `Hello, World!`."),
    "post": Scenario("Answers a POST with its body."),
    "http-client": Scenario("Posts a body, and gets it back.", is_job=True, upstream="http"),
    "ws": Scenario("Sends each binary WebSocket message back."),
    "wss": Scenario("The same over TLS."),
    "deflate": Scenario("Inflates each text message and sends it back at level 2, with no context kept."),
    "fanout": Scenario("Sends one member's WebSocket messages to all. A message is one delivery."),
    "threads": Scenario("Another thread writes each frame. A round has one request, which starts it."),
    "offload": Scenario("`frames`, with the handler on a pool of workers and the replies in order."),
    "tasks": Scenario("Runs an empty task on a pool for each frame, and then answers."),
    "timers": Scenario("Answers each frame from a timer of 1 ms."),
    "deadlines": Scenario("`frames`, and each frame moves its connection's timer to a minute later."),
    "udp": Scenario("Sends each datagram back."),
    "proxy": Scenario("Relays to an echo server, and back.", upstream="echo"),
    "file": Scenario("Answers each frame with a file from the page cache."),
    "requests": Scenario("Makes requests with ids and deadlines.", is_job=True, upstream="echo"),
    "mqtt-publish": Scenario("Publishes to Mosquitto.", is_job=True, upstream="mosquitto"),
    "mqtt-receive": Scenario("Receives from it.", is_job=True, upstream="mosquitto", fed_by="mqtt-publish"),
    "redis-publish": Scenario("Broadcasts through Redis.", is_job=True, upstream="redis"),
    "redis-receive": Scenario("Sends what Redis publishes to each member.", upstream="redis"),
    "buffers": Scenario("Makes a buffer, writes a frame, reads it as a slice, and frees both.", is_job=True),
}


@dataclass(frozen=True)
class Workload:
    name: str
    scenario: str
    connections: int
    depth: int
    """Messages in flight on each connection. For MQTT, the fewest in a burst."""
    size: int
    figure: Literal["cpu", "wall", "memory"] = "cpu"
    loops: int = 1
    qos: int = 0
    reconnects: bool = False
    """Whether each round has a new connection."""
    has_backlog: bool = False
    """Whether the program is stopped until it has been sent the whole batch."""

    @property
    def shape(self) -> str:
        return " \N{MULTIPLICATION SIGN} ".join(f"{it:,}" for it in (self.connections, self.depth, self.size))


SECTIONS = {
    "Codecs": [
        Workload("echo-ping", "echo", 180, 1, 90),
        Workload("echo-large", "echo", 12, 1, 350_000),
        Workload("frames", "frames", 64, 256, 64),
        Workload("frames-few", "frames", 150, 12, 420),
        Workload("frames-large", "frames", 10, 2, 150_000),
        Workload("lines", "lines", 40, 400, 37),
        Workload("lines-large", "lines", 12, 20, 5_000),
        Workload("delimiter", "delimiter", 40, 300, 45),
        Workload("delimiter-large", "delimiter", 12, 6, 21_000),
        Workload("fixed", "fixed", 40, 500, 24),
        Workload("fixed-large", "fixed", 12, 10, 9_000),
        Workload("text", "text", 40, 200, 75),
        Workload("text-large", "text", 12, 8, 12_000),
    ],
    "TLS, HTTP and WebSocket": [
        Workload("tls", "tls", 40, 120, 100),
        Workload("tls-large", "tls", 10, 1, 180_000),
        Workload("http-ping", "http", 180, 1, 13),
        Workload("http", "http", 40, 48, 13),
        Workload("post", "post", 40, 10, 700),
        Workload("post-large", "post", 8, 1, 600_000),
        Workload("http-client-ping", "http-client", 1, 1, 200),
        Workload("http-client", "http-client", 1, 50, 200),
        Workload("http-client-large", "http-client", 1, 1, 400_000),
        Workload("ws-ping", "ws", 180, 1, 90),
        Workload("ws", "ws", 40, 150, 110),
        Workload("ws-large", "ws", 12, 1, 190_000),
        Workload("wss", "wss", 40, 60, 200),
        Workload("deflate", "deflate", 20, 10, 900),
        Workload("deflate-large", "deflate", 6, 1, 80_000),
    ],
    "Groups, threads and timers": [
        Workload("fanout-ping", "fanout", 700, 1, 120),
        Workload("fanout", "fanout", 700, 20, 120),
        Workload("fanout-large", "fanout", 150, 1, 50_000),
        Workload("threads", "threads", 30, 200, 80),
        Workload("threads-large", "threads", 10, 6, 30_000),
        Workload("offload", "offload", 40, 100, 80),
        Workload("tasks", "tasks", 120, 1, 80),
        Workload("timers", "timers", 100, 100, 16),
        Workload("deadlines", "deadlines", 300, 100, 16),
    ],
    "UDP, proxying, files and buffers": [
        Workload("udp-ping", "udp", 50, 1, 150),
        Workload("udp", "udp", 5, 12, 1_100),
        Workload("proxy-ping", "proxy", 60, 1, 200),
        Workload("proxy-large", "proxy", 6, 1, 400_000),
        Workload("file", "file", 30, 1, 6_000),
        Workload("file-large", "file", 4, 1, 3_000_000),
        Workload("buffers", "buffers", 1, 1, 200),
        Workload("buffers-large", "buffers", 1, 1, 100_000),
    ],
    "Requests, MQTT and Redis": [
        Workload("requests-ping", "requests", 1, 1, 100),
        Workload("requests", "requests", 1, 200, 100),
        Workload("mqtt-publish", "mqtt-publish", 1, 4_000, 90),
        Workload("mqtt-publish-qos1", "mqtt-publish", 1, 4_000, 90, qos=1),
        Workload("mqtt-publish-large", "mqtt-publish", 1, 1_500, 20_000),
        Workload("mqtt-receive", "mqtt-receive", 1, 4_000, 90),
        Workload("mqtt-receive-qos1", "mqtt-receive", 1, 4_000, 90, qos=1),
        Workload("mqtt-backlog", "mqtt-receive", 1, 4_000, 90, has_backlog=True),
        Workload("redis-publish", "redis-publish", 1, 500, 90),
        Workload("redis-publish-large", "redis-publish", 1, 20, 40_000),
        Workload("redis-receive", "redis-receive", 3, 200, 90),
        Workload("redis-receive-large", "redis-receive", 3, 5, 40_000),
    ],
    "Connections and loops": [
        Workload("connect", "frames", 30, 1, 50, reconnects=True),
        Workload("connect-tls", "tls", 10, 1, 50, reconnects=True),
        Workload("idle", "frames", 12_000, 1, 50, figure="memory"),
        Workload("idle-ws", "ws", 6_000, 1, 50, figure="memory"),
        Workload("idle-tls", "tls", 2_000, 1, 50, figure="memory"),
        Workload("one-loop", "lines", 24, 3_000, 11, figure="wall"),
        Workload("two-loops", "lines", 24, 3_000, 11, figure="wall", loops=2),
    ],
}
WORKLOADS = {it.name: it for section in SECTIONS.values() for it in section}
