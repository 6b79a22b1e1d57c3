"""Sends each argument to a frame_ack server, and prints the answers. Usage: client.py PORT [TEXT...]"""

import os
import sys

import ferrule
from ferrule import codecs

if len(sys.argv) < 2 or not sys.argv[1].isdecimal():
    sys.exit(__doc__)

try:
    with ferrule.connect("127.0.0.1", int(sys.argv[1]), codecs.LengthField(width=4)) as client:
        for text in sys.argv[2:]:
            client.send(os.fsencode(text))
            print(client.receive(timeout=10))
except (OSError, ferrule.Error) as error:
    sys.exit(str(error))
