"""client.py for asyncio, with all requests sent ahead. Usage: async_client.py PORT [TEXT...]"""

import asyncio
import os
import sys

import ferrule
from ferrule import aio, codecs


async def main(port: int, texts: list[str]) -> None:
    async with aio.connect("127.0.0.1", port, codecs.LengthField(width=4)) as client:
        for text in texts:
            await client.send(os.fsencode(text))
        client.half_close()  # The server answers what it has, and then closes.
        async for answer in client:
            print(answer)


if len(sys.argv) < 2 or not sys.argv[1].isdecimal():
    sys.exit(__doc__)

try:
    asyncio.run(asyncio.wait_for(main(int(sys.argv[1]), sys.argv[2:]), timeout=10))
except asyncio.TimeoutError:
    sys.exit("no answer within 10 s")
except (OSError, ferrule.Error) as error:
    sys.exit(str(error))
