"""frame_ack.py inside asyncio, on uvloop if that is installed. Usage: async_frame_ack.py [PORT]"""

import asyncio
import signal
import sys

import ferrule
from ferrule import aio, codecs


class Ack(ferrule.Handler):
    async def on_message(self, ctx: ferrule.Context, frame: bytes) -> None:
        ctx.write(frame[:8])


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(codecs.LengthField(width=4), Ack())


async def main() -> None:
    async with aio.host() as engine:
        for signum in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(signum, engine.request_stop)
        listener = engine.listen("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 9000, setup)
        print(f"listening on 127.0.0.1:{listener.port}", flush=True)
        await engine.stopped()


try:
    import uvloop
except ImportError:
    asyncio.run(main())
else:
    uvloop.run(main())
