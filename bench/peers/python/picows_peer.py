"""WebSocket servers on picows and uvloop."""

import socket

import picows
import uvloop

from bench import settings
from bench.peers.python.base import listening_socket, tls_if_wanted

room: set[picows.WSTransport] = set()


class Echo(picows.WSListener):
    def on_ws_frame(self, transport: picows.WSTransport, frame: picows.WSFrame) -> None:
        transport.send(frame.msg_type, frame.get_payload_as_memoryview())


class Member(picows.WSListener):
    def on_ws_connected(self, transport: picows.WSTransport) -> None:
        room.add(transport)

    def on_ws_disconnected(self, transport: picows.WSTransport) -> None:
        room.remove(transport)

    def on_ws_frame(self, transport: picows.WSTransport, frame: picows.WSFrame) -> None:
        kind, payload = frame.msg_type, frame.get_payload_as_bytes()
        for member in room:
            member.send(kind, payload)


async def main() -> None:
    listener = Member if settings.SCENARIO == "fanout" else Echo
    server = await picows.ws_create_server(
        lambda _: listener(), sock=listening_socket(), ssl=tls_if_wanted(), backlog=socket.SOMAXCONN
    )
    await server.serve_forever()


uvloop.run(main())
