"""Like mqtt_client.c. Usage: mqtt_client.py publish|receive QOS COUNT SIZE PORT"""

import sys
import time

from ferrule import mqtt

qos, count, size, port = map(int, sys.argv[2:])
left = count


def count_down(client: mqtt.Client, message: mqtt.Message) -> None:
    global left
    left -= 1
    if not left:
        client.close()


with mqtt.connect(f"mqtt://127.0.0.1:{port}", on_message=count_down) as client:
    if sys.argv[1] == "receive":
        client.subscribe("bench/#", qos).wait()
    print("ready", flush=True)
    payload, started = bytes(size), time.process_time()
    if sys.argv[1] == "publish":
        for _ in range(count):
            client.send("bench/meter/7", payload, qos)
        client.close(60)
    client.closed().wait(60)
    print((time.process_time() - started) / count * 1e6)
