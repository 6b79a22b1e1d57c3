"""Gives stations an order on any node. Usage: MQTT_URL=... REDIS_URL=... orders.py start|stop STATION...

Redis tells nobody whether a station got an order. So it is repeated, with the same id, until the station's
answer has come back through the broker.
"""

import contextlib
import os
import sys
import time
import uuid
from collections.abc import Iterable

import ferrule
from ferrule import mqtt, redis

REPEAT_AFTER = 2.0


def give(
    action: str, stations: Iterable[str], mqtt_url: str, redis_url: str, timeout: float = 30
) -> set[str]:
    """Returns the stations that have not answered in time. They may have obeyed all the same."""
    order_id, silent = uuid.uuid4().hex, set(stations)
    deadline = time.monotonic() + timeout
    with ferrule.Engine() as engine, mqtt.Client(engine, mqtt_url, max_delay=2) as broker:
        redis.Bridge(engine, redis_url, max_delay=2)
        broker.subscribe("stations/+/done", qos=1).wait(timeout)
        while silent and time.monotonic() < deadline:
            for station in silent:
                engine.group(f"station:{station}").send(f"{order_id} {action}")
            repeat_at = time.monotonic() + REPEAT_AFTER
            with contextlib.suppress(TimeoutError):
                while silent and (left := repeat_at - time.monotonic()) > 0:
                    answer = broker.receive(left)
                    if answer.payload == order_id.encode():
                        silent.discard(mqtt.unescape_level(answer.topic.split("/")[1]))
    return silent


if __name__ == "__main__":
    if (
        len(sys.argv) < 3
        or sys.argv[1] not in ("start", "stop")
        or {"MQTT_URL", "REDIS_URL"} - set(os.environ)
    ):
        sys.exit(__doc__)
    if unanswered := give(sys.argv[1], sys.argv[2:], os.environ["MQTT_URL"], os.environ["REDIS_URL"]):
        sys.exit(f"no answer from {sorted(unanswered)}")
    print("done")
