"""An HTTP server and client written directly on httptools and uvloop. They keep no headers."""

import asyncio
import collections

import httptools
import uvloop

from bench.peers.python.base import Stream, serve
from bench.settings import HOST, PAYLOAD, SCENARIO, UPSTREAM, batches, windows

RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%b"
REQUEST = b"POST /echo HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b"


class Server(Stream):
    def __init__(self) -> None:
        self.body: list[bytes] = []
        self.on_body = self.body.append  # The parser looks its callbacks up when it is made.
        self.parser = httptools.HttpRequestParser(self)
        self.responses: list[bytes] = []

    def on_url(self, url: bytes) -> None:
        self.url = url

    def on_message_complete(self) -> None:
        body = b"Hello, World!" if self.url == b"/hello" else b"".join(self.body)
        self.body.clear()
        self.responses.append(RESPONSE % (len(body), body))

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)
        self.transport.write(b"".join(self.responses))
        self.responses.clear()


class Client(Stream):
    def __init__(self) -> None:
        self.body: list[bytes] = []
        self.on_body = self.body.append
        self.parser = httptools.HttpResponseParser(self)
        self.open: collections.deque[asyncio.Future[bytes]] = collections.deque()

    def post(self, body: bytes) -> asyncio.Future[bytes]:
        self.open.append(self.loop.create_future())
        self.write_soon(REQUEST % (len(body), body))
        return self.open[-1]

    def on_message_complete(self) -> None:
        self.open.popleft().set_result(b"".join(self.body))
        self.body.clear()

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)


async def call() -> None:
    _, client = await asyncio.get_running_loop().create_connection(Client, HOST, UPSTREAM)
    for count in batches():
        for window in windows(count):
            for response in [client.post(PAYLOAD) for _ in window]:
                assert await response == PAYLOAD


uvloop.run(call() if SCENARIO == "http-client" else serve(Server))
