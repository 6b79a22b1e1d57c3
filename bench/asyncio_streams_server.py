"""frame_ack with asyncio streams on uvloop. Usage: asyncio_streams_server.py [--gather] PORT

It never awaits `drain`, which makes it cheaper than a server with bounded memory would be. uvloop makes
a system call for each write; with --gather, the answers to one read are joined first.
"""

import asyncio
import contextlib
import sys

import uvloop


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            size = int.from_bytes(await reader.readexactly(4), "big")
            answer = (await reader.readexactly(size))[:8]
            writer.write(len(answer).to_bytes(4, "big") + answer)


async def serve_gathering(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()
    answers: list[bytes] = []

    def flush() -> None:
        writer.write(b"".join(answers))
        answers.clear()

    with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            size = int.from_bytes(await reader.readexactly(4), "big")
            answer = (await reader.readexactly(size))[:8]
            if not answers:
                loop.call_soon(flush)
            answers.append(len(answer).to_bytes(4, "big") + answer)


async def main() -> None:
    handler = serve_gathering if "--gather" in sys.argv else serve
    server = await asyncio.start_server(handler, "127.0.0.1", int(sys.argv[-1]))
    print(f"listening on 127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


with contextlib.suppress(KeyboardInterrupt):
    uvloop.run(main())
