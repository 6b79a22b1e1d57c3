"""Bills each record once. Usage: MQTT_URL=... billing.py SQLITE_FILE | redis://HOST:PORT

The broker may bring a record any number of times, and keeps it until it is acknowledged here. So a record is
acknowledged after the ledger has it, and the ledger ignores one that it knows.
"""

import json
import logging
import os
import sys
import time

from ledgers import Record, RedisLedger, SqliteLedger

from ferrule import mqtt

MAX_BATCH = 1000
SESSION_EXPIRY = 7 * 24 * 3600


def parse(message: mqtt.Message) -> Record | None:
    try:
        fields = json.loads(message.payload)
        number, watt_hours = fields["number"], fields["watt_hours"]
        if not (
            type(number) is type(watt_hours) is int and -(2**63) <= number < 2**63 and 0 <= watt_hours < 2**32
        ):
            raise ValueError("its numbers are out of range")
        return Record(mqtt.unescape_level(message.topic.split("/")[1]), number, watt_hours)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        # Unacknowledged, it would come back for ever and hold up the rest.
        logging.warning("skipped %r on %r: %r", message.payload[:200], message.topic, error)
        return None


def apply(ledger: SqliteLedger | RedisLedger, records: list[Record]) -> None:
    while True:
        try:
            return ledger.apply(records)
        except OSError as error:
            logging.warning("the ledger is away: %s", error)
            time.sleep(1)


def bill(ledger: SqliteLedger | RedisLedger, url: str) -> None:
    # The fixed id and the expiry make the broker collect records while this program is down.
    with mqtt.connect(
        url, client_id="billing", session_expiry=SESSION_EXPIRY, manual_ack=True, max_delay=2
    ) as broker:
        broker.subscribe("stations/+/records", qos=1).wait()
        print("billing: subscribed", flush=True)
        for first in broker:
            batch = [first]  # One write to the disk serves all that have come meanwhile.
            while len(batch) < MAX_BATCH and (message := broker.try_receive()):
                batch.append(message)
            apply(ledger, [record for record in map(parse, batch) if record])
            for message in batch:
                message.ack()


if __name__ == "__main__":
    if len(sys.argv) != 2 or "MQTT_URL" not in os.environ:
        sys.exit(__doc__)
    place = sys.argv[1]
    bill(RedisLedger(place) if place.startswith("redis://") else SqliteLedger(place), os.environ["MQTT_URL"])
