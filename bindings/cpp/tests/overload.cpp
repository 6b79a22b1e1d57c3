// Admission, the login, the outbox and timed batching.
#include "support.hpp"

struct User : Tracked {
    explicit User(std::string_view given) : name(given) {}
    std::string name;
};

/// Sends a request, half-closes, and returns the whole reply.
static std::string ask(const Engine &engine, const Listener &listener, std::string_view request) {
    std::string reply;
    Promise<CloseReason> closed;
    engine.connect(listener.address().text, [&](Pipeline pipeline) {
        pipeline.add([&](Context, Message piece) { reply += piece.bytes(); });
        closed = pipeline.channel().closed();
        pipeline.channel().write(request);
        pipeline.channel().half_close();
    });
    closed.wait(PATIENCE);
    return reply;
}

static void a_proxied_client_logs_in_and_a_denied_one_hears_why_not() {
    Engine engine;
    ListenerOptions rules;
    rules.trusted_proxies = "127.0.0.0/8";
    rules.deny = "192.0.2.66";
    rules.goodbye = as_bytes("BUSY");
    rules.login_timeout = millis(1min);
    auto greet = [](Context ctx, Message line) {
        Channel channel = ctx.channel();
        CHECK(!channel.is_authenticated() && !channel.identity());
        CHECK(channel.authenticate(make_object<User>(line.bytes())) && channel.is_authenticated());
        ctx.write(channel.identity().get<User>()->name + " at " + channel.peer_address().host + " via " +
                  channel.proxy_address()->host);
    };
    Listener listener = engine.listen("127.0.0.1:0", [&](Pipeline it) { it.add(codec::Lines(), greet); }, rules);

    IS(ask(engine, listener, "PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\nada\n"), "ada at 192.0.2.1 via 127.0.0.1\n");
    IS(ask(engine, listener, "PROXY TCP4 192.0.2.66 192.0.2.2 1 2\r\neve\n"), "BUSY");
    CHECK(listener.refusals().denied == 1);
    EVENTUALLY(Tracked::alive == 0);
}

struct Reports {
    void on_event(Context ctx, Message event) {
        if (is_outbox_report(event)) note("dropped:%d", int(outbox_stats(ctx.channel()).dropped));
    }
};

static void marks_decide_what_a_slow_peer_gets() {
    Outbox outbox;
    outbox.max_messages = 3;
    TestChannel test = open_with(outbox, Reports());
    Channel channel = test.channel();
    CHECK(!channel.proxy_address());
    test.set_send_window(0);
    std::string plug(100000, '.');
    channel.write(plug);
    channel.write(droppable("old "));
    channel.write(latest("key", "stale "));
    channel.write(latest(std::string("k") + "ey", std::string("fresh ")));
    channel.write("kept");
    channel.write(urgent("alarm "));
    THROWS(INVALID_ARGUMENT, latest(std::string("a\0b", 3), ""));
    test.advance(1ms);
    NOTED("dropped:1");
    test.set_send_window(FERRULE_AUTO);
    IS(test.take_sent().substr(plug.size()), "alarm fresh kept");
}

static void batching_waits_for_its_delay() {
    TestChannel test = open_with(Batching());
    test.channel().write("a");
    IS(test.take_sent(), "");
    test.advance(5ms);
    IS(test.take_sent(), "a");
}

int main() {
    RUN(a_proxied_client_logs_in_and_a_denied_one_hears_why_not);
    RUN(marks_decide_what_a_slow_peer_gets);
    RUN(batching_waits_for_its_delay);
}
