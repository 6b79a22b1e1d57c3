"""Takes MQTT devices directly, with no broker: prints their reports, and sends each the time when it
subscribes to `time`. Usage: mqtt_devices.py [PORT]"""

import signal
import sys
import time

import ferrule
from ferrule import mqtt

NOT_AUTHORIZED = 0x87


class Device(ferrule.Handler):
    def on_added(self, ctx: ferrule.Context) -> None:
        self.name = ""
        self.unreleased: set[int] = set()

    def on_message(self, ctx: ferrule.Context, packet: mqtt.Packet) -> None:
        match packet:
            case mqtt.Connect(client_id=name):
                self.name = name
                ctx.write(mqtt.ConnAck(0 if name.startswith("meter") else NOT_AUTHORIZED))
            case mqtt.Publish(topic=topic, payload=payload, qos=qos, id=id):
                if qos < 2 or id not in self.unreleased:
                    print(f"{self.name!r} {topic!r} {payload!r}", flush=True)
                if qos == 1:
                    ctx.write(mqtt.PubAck(id))
                elif qos == 2:
                    self.unreleased.add(id)
                    ctx.write(mqtt.PubRec(id))
            case mqtt.PubRel(id=id):
                self.unreleased.discard(id)
                ctx.write(mqtt.PubComp(id))
            case mqtt.Subscribe(id=id, subscriptions=wanted):
                codes = [0 if mqtt.matches(it.filter, "time") else NOT_AUTHORIZED for it in wanted]
                ctx.write(mqtt.SubAck(id, codes))
                if 0 in codes:
                    ctx.write(mqtt.Publish("time", b"%d" % time.time()))
            case mqtt.Unsubscribe(id=id, filters=filters):
                ctx.write(mqtt.UnsubAck(id, [0] * len(filters)))


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(mqtt.Codec(), Device())


with ferrule.Engine() as engine:
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: engine.request_stop())
    listener = engine.listen("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 1883, setup)
    print(f"listening on 127.0.0.1:{listener.port}", flush=True)
    engine.wait()
