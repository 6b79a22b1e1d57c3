"""HTTP servers and clients."""

from collections.abc import Callable, Iterator

import ferrule
from ferrule import http

from ..case import Scenario
from ..rig import KIB, Peer, RefusedError, Rig
from ..wire import Wire, between, filler, portions, repeated

GET = b"GET / HTTP/1.1\r\nHost: h\r\n\r\n"
POST = b"POST / HTTP/1.1\r\nHost: h\r\n"
OK = b"HTTP/1.1 200 OK\r\n"
LEAST_PIECE = 256
"""What a piece of a response counts as while it waits."""
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"

head = between(b"GET / HTTP/1.1\r\nHost: h\r\nX: ", b"\r\n\r\n", counted=True)
escapes = between(b"GET /", b" HTTP/1.1\r\nHost: h\r\n\r\n", b"/%78", counted=True)
parameters = between(b"GET /?", b" HTTP/1.1\r\nHost: h\r\n\r\n", b"a=b&", counted=True)
cookies = between(b"GET / HTTP/1.1\r\nHost: h\r\nCookie: ", b"\r\n\r\n", b"a=b;", counted=True)
reply_head = between(OK + b"Content-Length: 0\r\nX: ", b"\r\n\r\n", counted=True)


def headers(count: int) -> Iterator[bytes]:
    yield b"GET / HTTP/1.1\r\nHost: h\r\n"
    yield from repeated(b"a:\n", count - 1)
    yield b"\r\n"


def sized(start: bytes) -> Wire:
    return lambda size: between(start + b"Content-Length: %d\r\n\r\n" % size, b"")(size)


def chunked(start: bytes, chunk: int) -> Wire:
    def wire(size: int) -> Iterator[bytes]:
        yield start + CHUNKED
        for length, count in ((chunk, size // chunk), (size % chunk, size % chunk > 0)):
            yield from repeated(b"%x\r\n%b\r\n" % (length, b"x" * length), count)
        yield b"0\r\n\r\n"

    return wire


def chunk_extension(size: int) -> Iterator[bytes]:
    yield POST + CHUNKED
    yield from between(b"1;", b"\r\n", counted=True)(size)
    yield b"x\r\n0\r\n\r\n"


def trailers(size: int) -> Iterator[bytes]:
    yield POST + CHUNKED + b"0\r\n"
    yield from (b"a:%b\r\n" % (b"x" * max(0, length - 2)) for length in portions(size, 16))
    yield b"\r\n"


class Pages(ferrule.Handler):
    """Looks at all of a request, and answers with the size of its body."""

    def on_message(self, ctx: ferrule.Context, request: http.Request) -> None:
        _ = request.path, request.query, request.query_all("a"), request.cookies, dict(request.headers)
        request.respond(200, f"{len(request.body)} bytes")


def serving(wire: Wire, body_size: Callable[[int], int] = lambda _: 0) -> Scenario:
    def scenario(rig: Rig) -> None:
        peer = rig.serve(http.Server(**rig.options), Pages())
        peer.send(wire(rig.size))
        peer.until(lambda: peer.received.endswith(b"\n%d bytes" % body_size(rig.size)))

    return scenario


def uploading(wire: Wire) -> Scenario:
    return serving(wire, lambda size: size)


def framing(rig: Rig) -> None:
    rig.size //= len(b"1\r\nx\r\n")
    uploading(chunked(POST, 1))(rig)


def pipelined(rig: Rig) -> None:
    peer = rig.serve(http.Server(), Pages())
    peer.send(repeated(GET, rig.size))
    peer.send([b"GET / HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\n\r\nx"])
    peer.until(lambda: peer.received.endswith(b"\n1 bytes"))
    assert peer.received.count(OK) == rig.size + 1


class Keeper(ferrule.Handler):
    shareable = True

    def __init__(self) -> None:
        self.requests: list[http.Request] = []

    def on_message(self, ctx: ferrule.Context, request: http.Request) -> None:
        self.requests.append(request)

    def take_the_second_of_two(self, peer: Peer) -> http.Request:
        count = len(self.requests)
        peer.send([GET * 2])
        peer.until(lambda: len(self.requests) == count + 2)
        return self.requests[-1]


def outstanding(rig: Rig) -> None:
    keeper = Keeper()
    peer = rig.serve(http.Server(**rig.options), keeper)
    peer.offer(repeated(GET, rig.size), lambda: len(keeper.requests))
    for request in reversed(keeper.requests):
        request.respond(200)
    peer.until(lambda: peer.received.count(OK) == rig.size)


def parked(piece: int) -> Scenario:
    def scenario(rig: Rig) -> None:
        keeper = Keeper()
        request = keeper.take_the_second_of_two(rig.serve(http.Server(), keeper))
        request.start(200, {"Content-Length": 1 << 40})
        for _ in range(rig.size // max(piece, LEAST_PIECE)):
            request.write(bytes(piece))

    return scenario


def calling(wire: Wire, body_size: Callable[[int], int] = lambda size: size) -> Scenario:
    def scenario(rig: Rig) -> None:
        peer = rig.connect(http.Client("h", **rig.options))
        response = http.call(peer.channel, "GET", "/")
        peer.until(lambda: peer.received)
        peer.send(wire(rig.size))
        assert len(rig.result(response).body) == body_size(rig.size)

    return scenario


def unanswered_calls(rig: Rig) -> None:
    """The server reads each body, so the client has no need to keep any."""
    peer, body = rig.connect(http.Client("h", **rig.options)), bytes(64 * KIB)
    for _ in range(rig.size):
        response = http.call(peer.channel, "POST", "/", body)
        peer.until(lambda: not peer.channel.backlog)
        peer.received.clear()
        if response.error:
            raise response.error


def streamed_upload(rig: Rig) -> None:
    class Counter(ferrule.Handler):
        total = 0

        def on_message(self, ctx: ferrule.Context, message: object) -> None:
            if isinstance(message, bytes):
                self.total += len(message)
            elif isinstance(message, http.Request):
                self.request = message

    counter = Counter()
    peer = rig.serve(http.Server(stream_bodies=True), counter)
    peer.send(chunked(POST, KIB)(rig.size))
    peer.until(lambda: counter.total == rig.size)


def admin_head(rig: Rig) -> None:
    start = b"GET /healthz HTTP/1.0\r\nX: "
    peer = rig.dial(rig.engine.serve_admin().port)
    peer.send([start, *filler(rig.size - len(start) - 4), b"\r\n\r\n"], unless=peer.read)
    peer.until(lambda: peer.has_ended)
    if not peer.received.startswith(OK):
        raise RefusedError(peer.received.decode().splitlines()[-1])
