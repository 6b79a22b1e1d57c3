"""Every limit on a size or a count, and the awkward shapes that input can take below it."""

from typing import Any

from .case import fixed, in_budget, opt_in, option, unlimited
from .rig import KIB, MIB
from .scenarios import budget, counts, frames, http, mqtt, queues, redis, tls, websocket, writing
from .scenarios.http import OK, POST, calling, chunked, serving, sized, uploading
from .scenarios.websocket import receiving
from .wire import in_pieces

ROUGHLY: dict[str, Any] = {"below": 0.97, "past": 1.03}
HALVES: dict[str, Any] = {"below": 0.5, "past": 1.5}
ITEMS: dict[str, Any] = {"unit_memory": KIB}
"""Small things, each with its Python objects."""
BODY: dict[str, Any] = {"unit_memory": 6}
"""It is gathered in a buffer that grows, joined, and copied for Python."""
SOCKETS: dict[str, Any] = {"unit_memory": 8 * KIB}
REDIS: dict[str, Any] = {"needs": "redis-server", "unit_memory": 6}

FRAMES = [
    option("length field", frames.length_field, MIB, "max_frame"),
    option("length field, in 128-byte pieces", frames.length_field_in_pieces, MIB, "max_frame"),
    option("line", frames.lines, MIB, "max_frame"),
    option("line, in 128-byte pieces", frames.lines_in_pieces, MIB, "max_frame"),
    option("line of carriage returns", frames.line_of_returns, MIB, "max_frame"),
    unlimited("line that is skipped", frames.skipped_line, 16 * MIB, 0),
    unlimited("empty lines", frames.many_lines, 100_000, 0),
    option("near misses of 16 delimiters", frames.near_delimiters, MIB, "max_frame"),
    fixed("delimiters", frames.delimiter_count, 16, "16"),
    option("Python decoder, in 128-byte pieces", frames.in_python, MIB, "max_frame", unit_memory=5),
    opt_in("frame before the login", frames.frame_before_login, 8 * KIB, "login_max_frame"),
    opt_in("datagram received", frames.datagram_in, 1200, "max_datagram_size", largest=65_507),
]

WRITING = [
    option("backlog", writing.backlog(16 * KIB), 16 * MIB, "hard_limit", "slow_consumer", past=1.3),
    option(
        "backlog of 128-byte writes", writing.backlog(128), 16 * MIB, "hard_limit", "slow_cons", **ROUGHLY
    ),
    unlimited("backlog of bytes with promises", writing.promised_bytes, 20_000, KIB),
    option("pause mark", writing.pause_mark, MIB, "pause_mark", "paused by backlog", past=1.1),
    option("outbox bytes", writing.outbox_bytes, 4 * MIB, "max_bytes", "slow_consumer"),
    option("outbox keys", writing.outbox_keys, 16_384, "max_messages", "slow_consumer", **ITEMS),
    unlimited("outbox drops", writing.outbox_drops, 30_000, 0),
    fixed("datagram sent", writing.datagram_out, 65_507, "65507", largest=MIB),
    option("datagram backlog", writing.datagram_backlog, 16 * MIB, "hard_limit", **ROUGHLY),
    opt_in("buffer, in 16-byte writes", writing.buffer_capacity, MIB, "max_capacity", "capacity"),
    unlimited("parts of a composite", writing.composite_parts, 20_000, KIB),
]

COUNTS = [
    opt_in("connections", counts.connections, 90, "max_connections", **SOCKETS),
    opt_in("connections from one address", counts.connections, 90, "max_per_address", **SOCKETS),
    opt_in("connections before the login", counts.connections, 90, "max_unauthenticated", **SOCKETS),
    opt_in("connections in a quota", counts.quota_members, 90, "connections", **SOCKETS),
    option("PROXY header", counts.proxy_header, 4 * KIB, "max_proxy_header", "proxy_header", largest=65_551),
    fixed("goodbye", counts.goodbye, 2 * KIB, "goodbye"),
    option("goodbyes at once", counts.goodbyes, 256, "max_goodbyes", "oldest", **SOCKETS),
    fixed("log line", counts.log_line, 16 * KIB, "cut", **ROUGHLY, largest=160 * KIB),
    unlimited("denied networks", counts.denied_networks, 5000, KIB),
    unlimited("idle connections to the admin endpoint", counts.admin_connections, 90, 8 * KIB),
    unlimited("members of a group", counts.group_members, 200, 8 * KIB),
    unlimited("groups of a channel", counts.groups_of_a_channel, 5000, 2 * KIB),
    unlimited("keys of a channel", counts.keys_of_a_channel, 5000, KIB),
    unlimited("name of a group, and a key", counts.long_names, MIB, 6),
    fixed("broadcasts ahead of the loop", counts.broadcasts_ahead_of_the_loop, 64 * MIB, "64 MiB", **ROUGHLY),
    fixed("handlers", counts.handlers, 128, "128 handlers"),
    unlimited("timers", counts.timers, 10_000, KIB),
    opt_in("tasks ahead of the loop, at 1 KiB each", counts.tasks, 64 * MIB, "memory_budget", past=1.001),
]

QUEUES = [
    option("offloaded messages", queues.offloaded(1), 1024, "queue_limit", "paused by handler", **ITEMS),
    option("offloaded bytes", queues.offloaded(16 * KIB), MIB, "queue_bytes", "paused by handler", **ROUGHLY),
    fixed("messages for a coroutine", queues.for_a_coroutine(1), 1024, "paused by handler", **ROUGHLY),
    fixed("bytes for a coroutine", queues.for_a_coroutine(4 * KIB), 256 * KIB, "paused by", **HALVES),
    option("tasks of a pool", queues.submitted, 16_384, "queue_limit", **ITEMS),
    option("requests, answered in reverse", queues.replies_in_reverse, 1024, "window", unit_memory=2 * KIB),
    option(
        "requests that wait, cancelled", queues.waiting_requests, 4096, "max_waiting", unit_memory=2 * KIB
    ),
    option("ids kept for late replies", queues.late_ids, 4096, "max_late", "forgotten", **ITEMS),
    option("bytes of requests that wait", queues.waiting_request_bytes, 16 * MIB, "max_waiting_bytes"),
]

HTTP = [
    option("HTTP head", serving(http.head), 64 * KIB, "max_head"),
    option("HTTP head, in 8-byte pieces", serving(in_pieces(8, http.head)), 64 * KIB, "max_head"),
    option("HTTP path with escapes, in pieces", serving(in_pieces(8, http.escapes)), 64 * KIB, "max_head"),
    option("HTTP query parameters", serving(http.parameters), 64 * KIB, "max_head"),
    option("HTTP cookies", serving(http.cookies), 64 * KIB, "max_head"),
    fixed("HTTP headers", serving(http.headers), 1000, "1,000 headers", largest=20_000),
    option("HTTP body", uploading(sized(POST)), 16 * MIB, "max_body", **BODY),
    option("HTTP body, in 8-byte chunks", uploading(chunked(POST, 8)), 16 * MIB, "max_body", **BODY),
    option("HTTP body, in 32 KiB chunks", uploading(chunked(POST, 32 * KIB)), 16 * MIB, "max_body", **BODY),
    fixed("HTTP 1-byte chunks, on the wire", http.framing, 32 * MIB + 64 * KIB, "max_body", **ROUGHLY),
    unlimited("HTTP body that is streamed", http.streamed_upload, 16 * MIB, 0),
    fixed("HTTP chunk extension", serving(http.chunk_extension, lambda _: 1), 4 * KIB, "4 KiB"),
    fixed("HTTP trailers", serving(http.trailers), 16 * KIB, "16 KiB"),
    unlimited("HTTP pipelining", http.pipelined, 5000, KIB),
    option("HTTP requests unanswered", http.outstanding, 128, "max_outstanding", "paused by", **ITEMS),
    fixed("HTTP response before its turn", http.parked(64 * KIB), 16 * MIB, "16 MiB", **ROUGHLY),
    fixed("HTTP response before its turn, by bytes", http.parked(1), 16 * MIB, "16 MiB", **ROUGHLY),
    option("HTTP client, head", calling(in_pieces(64, http.reply_head), lambda _: 0), 64 * KIB, "max_head"),
    option("HTTP client, body", calling(sized(OK)), 16 * MIB, "max_body", **BODY),
    option("HTTP client, body in chunks", calling(chunked(OK, 64)), 16 * MIB, "max_body", **BODY),
    option("HTTP client, 64 KiB calls", http.unanswered_calls, 1024, "max_outstanding", **ITEMS),
    fixed("HTTP head at the admin endpoint", http.admin_head, 16 * KIB, "max_head"),
]

WEBSOCKET = [
    option("WebSocket message", receiving(websocket.one_frame), 16 * MIB, "max_message"),
    option(
        "WebSocket message, in fragments of 16", receiving(websocket.fragments(16)), 16 * MIB, "max_message"
    ),
    option("WebSocket message that inflates", receiving(websocket.zeros), 16 * MIB, "max_message"),
    unlimited("WebSocket fragments that are empty", receiving(websocket.empty_fragments), 200_000, 4),
    fixed("WebSocket final deflate blocks", receiving(websocket.ended_streams), 8, "final blocks"),
    unlimited("WebSocket pings", receiving(websocket.pings), 100_000, 8),
    fixed("WebSocket control frame", websocket.ping_size, 125, "125 bytes"),
    fixed("WebSocket close reason", websocket.close_reason, 123, "123 bytes"),
    fixed("WebSocket offers of extensions", websocket.offers, 64 * KIB, "max_head"),
]

MQTT = [
    option("MQTT packet, in 128-byte pieces", mqtt.serving(in_pieces(128, mqtt.publish)), MIB, "max_packet"),
    option("MQTT user properties", mqtt.serving(mqtt.user_properties), MIB, "max_packet", unit_memory=20),
    option("MQTT filters in a packet", mqtt.serving(mqtt.filters), MIB, "max_packet", unit_memory=20),
    option("MQTT client, packet sent", mqtt.packet_out, MIB, "max_packet", largest=8 * MIB, unit_memory=7),
    option("MQTT client, packet received", mqtt.packet_in, MIB, "max_packet"),
    fixed("MQTT client, topic", mqtt.topic, 65_535, "65535", largest=MIB),
    option("MQTT client, publishes queued", mqtt.queued, 65_536, "max_queued", **ITEMS),
    option("MQTT client, bytes queued", mqtt.queued_bytes, 16 * MIB, "max_queued_bytes"),
    option("MQTT client, publishes in flight", mqtt.in_flight, 1024, "max_in_flight", "held back", **ITEMS),
    fixed("MQTT client, subscriptions queued", mqtt.subscriptions, 65_536, "65536", **ITEMS),
    option("MQTT client, unacknowledged", mqtt.unacknowledged, 1024, "max_unacknowledged", "paused", **ITEMS),
    option("MQTT client, inbox", mqtt.inbox, 16 * MIB, "max_inbox_bytes", "paused", below=0.49, past=0.51),
]

BRIDGE = [
    option("Redis message sent", redis.message_out, 16 * MIB, "max_message", largest=64 * MIB, **REDIS),
    option("Redis message received", redis.message_in, 16 * MIB, "max_message", largest=32 * MIB, **REDIS),
    opt_in("Redis broadcasts pending", redis.pending, 16 * MIB, "max_pending", **ROUGHLY, **REDIS),
    fixed("Redis group's name", redis.group_name, 4096, "4096", **REDIS),
    fixed("Redis reply, nested and in pieces", redis.nested_reply, 16 * KIB, "16384"),
]

TLS = [
    fixed("TLS record", tls.record, 18 * KIB, "record.*16 KiB", **ROUGHLY, largest=65_535),
    fixed("TLS handshake message", tls.hello(16 * KIB), 65_535, "64 KiB", largest=MIB),
    fixed(
        "TLS handshake, in 1-byte records", tls.hello(1), 128 * KIB // 6, "128 KiB", **ROUGHLY, largest=65_535
    ),
    fixed("TLS application protocols", tls.protocols, 64, "alpn"),
    fixed("PEM file", tls.pem_file, 16 * MIB, "16 MiB"),
    unlimited("PEM roots", tls.roots, 2000, 8 * KIB),
    unlimited("PEM chain", tls.chain, 2000, 8 * KIB),
]

BUDGET = [
    in_budget("unfinished frames", budget.unfinished_frames),
    in_budget("backlogs", budget.backlogs),
    in_budget("outboxes", budget.outboxes),
    in_budget("requests that wait", budget.waiting_requests),
    in_budget("HTTP responses before their turn", budget.waiting_responses),
    in_budget("HTTP bodies that wait for a worker", budget.uploads_for_a_worker(parallel=False)),
    in_budget("HTTP bodies in a parallel window", budget.uploads_for_a_worker(parallel=True)),
    in_budget("unfinished WebSocket messages", budget.unfinished_websocket_messages),
    in_budget("compression contexts", budget.compression_contexts),
    in_budget("unfinished TLS handshakes", budget.unfinished_handshakes),
    in_budget("events ahead of the loop", budget.events_ahead_of_the_loop),
    in_budget("MQTT publishes", budget.mqtt_publishes, below=0.2),
    in_budget("MQTT inboxes", budget.mqtt_inboxes, "paused", below=0.2),
    opt_in("budget: a quota's", budget.of_a_quota, 16 * MIB, "buffered_bytes", "over_quota", **HALVES),
]

CASES = [*FRAMES, *WRITING, *COUNTS, *QUEUES, *HTTP, *WEBSOCKET, *MQTT, *BRIDGE, *TLS, *BUDGET]
