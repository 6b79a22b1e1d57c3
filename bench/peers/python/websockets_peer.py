"""A compressing WebSocket server on websockets and uvloop, at Ferrule's default level."""

import uvloop
from websockets.asyncio.server import ServerConnection, serve
from websockets.extensions.permessage_deflate import ServerPerMessageDeflateFactory

from bench.peers.python.base import listening_socket


async def echo(connection: ServerConnection) -> None:
    async for message in connection:
        await connection.send(message)


async def main() -> None:
    deflate = ServerPerMessageDeflateFactory(compress_settings={"level": 2})
    server = await serve(echo, sock=listening_socket(), extensions=[deflate])
    await server.serve_forever()


uvloop.run(main())
