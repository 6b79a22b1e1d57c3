// WebSocket: the wrappers' conversions and lifetimes.
#include <future>

#include "support.hpp"

struct Greeter {
    std::promise<websocket::Close> *closed;

    void on_open(Context ctx) {
        auto name = *ctx.channel().identity().get<std::string>();
        ctx.write(text(name + " speaks " + websocket::subprotocol(ctx.channel())));
    }
    void on_closed(Context ctx, const CloseReason &) {
        closed->set_value(*websocket::peer_close(ctx.channel()));
    }
};

static void a_hook_guards_a_port_that_also_serves_http() {
    {
        std::promise<websocket::Close> closed;
        std::promise<std::string> greeted;
        std::promise<websocket::Handshake> waiting;
        websocket::ServerOptions options;
        options.path = "/ws", options.subprotocols = {"v2", "v1"}, options.origins = {"https://a.example"};
        options.authenticate = [&, tracked = Tracked()](websocket::Handshake handshake,
                                                        http::Request request) {
            if (request.query("fail")) throw std::runtime_error("expected by the test");
            if (request.header("Authorization")) return waiting.set_value(handshake);
            CHECK(handshake.refuse(401));
        };
        auto upgrade = websocket::Server(options).upgrade(
            [&, tracked = Tracked()](Pipeline pipeline) { pipeline.add(Greeter{&closed}); });
        Engine engine;
        auto listener = engine.listen("127.0.0.1:0", [=](Pipeline it) { it.add(http::Server(), upgrade); });
        auto connect = [&](const char *target, const websocket::ClientOptions &asking = {}) {
            websocket::Client client(std::string("ws://") + listener.address().text + target, asking);
            auto note_greeting = [&](Context, Message it) { greeted.set_value(std::string(it.bytes())); };
            return engine.connect(client.address(), [&](Pipeline it) { it.add(client, note_greeting); });
        };
        CONTAINS(error_of([&] { connect("/ws").wait(PATIENCE); }).what(), "401");
        CONTAINS(error_of([&] { connect("/ws?fail=1").wait(PATIENCE); }).what(), "500");

        websocket::ClientOptions asking;
        asking.subprotocols = {"v1"};
        asking.headers = {{"Authorization", "t"}, {"Origin", "https://a.example"}};
        auto connecting = connect("/ws", asking);
        auto handshake = waiting.get_future().get();
        CHECK(handshake.channel().is_open() && handshake.accept(make_object<std::string>("alice")));
        IS(greeted.get_future().get(), "alice speaks v1");
        CHECK(!websocket::peer_close(connecting.channel));
        CHECK(websocket::close(connecting.channel, 4000, "bye"));
        auto close = closed.get_future().get();
        CHECK(close.code == 4000 && close.reason == "bye");
    }
    CHECK(Tracked::alive == 0);
}

static void a_port_of_its_own_takes_the_options() {
    websocket::ServerOptions options;
    options.max_message = 2;
    auto test = open_with(websocket::Server(options), echo);
    test.receive(
        "GET / HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n\x81\x82    HI");
    CONTAINS(test.take_sent().c_str(), "\r\n\r\n\x81\2hi");
    test.receive("\x81\x83    ");
    CONTAINS(test.take_sent().c_str(), "max_message");
    THROWS(INVALID_ARGUMENT, websocket::Server("ws"));
    THROWS(INVALID_ARGUMENT, websocket::Client("http://a"));
}

int main() {
    RUN(a_hook_guards_a_port_that_also_serves_http);
    RUN(a_port_of_its_own_takes_the_options);
}
