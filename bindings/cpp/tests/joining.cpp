// Two joined channels.
#include "support.hpp"

static void a_proxy_relays_and_carries_the_half_close_over() {
    std::string replies;
    Engine engine;
    Listener origin = engine.listen("127.0.0.1:0", [](Pipeline pipeline) { pipeline.add(echo); });
    Listener proxy = engine.listen("127.0.0.1:0", [target = origin.address()](Pipeline pipeline) {
        Channel client = pipeline.channel();
        client.loop().connect(target.text, [&](Pipeline upstream) { client.join(upstream.channel()); });
    });
    Promise<CloseReason> closed;
    Channel channel = engine.connect(proxy.address().text, [&](Pipeline pipeline) {
        pipeline.add([&](Context, Message reply) { replies += reply.bytes(); });
        closed = pipeline.channel().closed();
    }).wait(PATIENCE);

    THROWS(INVALID_ARGUMENT, channel.join(channel));
    channel.write("there and back");
    channel.half_close();
    closed.wait(PATIENCE);
    IS(replies, "there and back");
    THROWS(CLOSED, channel.join(channel));
}

int main() {
    RUN(a_proxy_relays_and_carries_the_half_close_over);
}
