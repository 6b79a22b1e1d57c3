// Engines on real sockets, and exceptions that have no pipeline to go to.
#include <sys/socket.h>
#include <unistd.h>

#include <unordered_set>

#include "support.hpp"

static void no_handlers(Pipeline) {}

static Engine on_this_thread() {
    EngineOptions options;
    options.on_caller_thread = true;
    return Engine(options);
}

static void a_client_and_a_server_talk_and_the_destructor_stops_them() {
    auto reply = make_promise<std::string>();
    Promise<CloseReason> closed;
    {
        Engine engine;
        Listener listener = engine.listen(
            "127.0.0.1:0", [tracked = Tracked()](Pipeline it) { it.add(codec::Lines(), echo); });
        ConnectionOptions options;
        options.close_timeout = millis(5s);
        auto setup = [&](Pipeline it) {
            it.add(codec::Lines(),
                   [done = reply.second](Context, Message line) { done.succeed(line.bytes()); });
        };
        Connecting connecting = engine.connect(listener.address().text, setup, options);
        Channel channel = connecting.wait(PATIENCE);
        channel.send("hello", PATIENCE);
        IS(reply.first.wait(PATIENCE), "hello");
        CHECK(channel == connecting.channel && std::unordered_set{channel}.count(channel));
        CHECK(channel.peer_address().port == listener.address().port && channel.local_address().port);
        CHECK(channel.options().close_timeout == 5000 && channel.loop().index() < engine.options().loops);
        CHECK(!engine.wait(1ms) && engine.stats().open_channels == 2 && Tracked::alive == 1);
        closed = channel.closed();
    }
    CHECK(closed.is_done() && closed.wait().kind != FERRULE_CLOSE_NONE && Tracked::alive == 0);
}

static void errors_carry_status_message_and_errno() {
    Engine engine;
    Listener listener = engine.listen("127.0.0.1:0", no_handlers);
    Address taken = listener.address();
    Error busy = error_of([&] { engine.listen(taken.text, [tracked = Tracked()](Pipeline) {}); });
    CHECK(busy.status() == FERRULE_ERROR_IO && busy.system_errno() == EADDRINUSE && Tracked::alive == 0);
    CONTAINS(busy.what(), taken.text);

    auto throwing = [](Pipeline) { throw std::runtime_error("no set-up"); };
    IS(error_of([&] { engine.connect(taken.text, throwing).wait(PATIENCE); }).what(), "no set-up");
    auto failing = [&](Pipeline) { engine.adopt_listener(-1, no_handlers); };
    CHECK(error_of([&] { engine.connect(taken.text, failing).wait(PATIENCE); }).system_errno() == EBADF);
    listener.close().wait(PATIENCE);
    engine.stop();
    THROWS(CLOSED, engine.loop(0).execute([tracked = Tracked()] {}));
    CHECK(Tracked::alive == 0);
}

static void a_host_drives_an_adopted_socket() {
    Engine engine = on_this_thread();
    int pair[2];
    char reply[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && write(pair[1], "hi", 2) == 2);
    CHECK(!engine.next_timeout() && engine.descriptor() >= 0);
    Connecting adopted = engine.adopt(pair[0], [](Pipeline it) { it.add(echo); });
    adopted.opened.on_done([&](Result<Channel> open) { note("%d", open.value() == adopted.channel); });
    EVENTUALLY(engine.turn() && recv(pair[1], reply, 2, MSG_DONTWAIT) == 2);
    NOTED("1");
    close(pair[0]), close(pair[1]);

    Engine moved = std::move(engine);
    moved.loop(0).execute(
        [&, only_moves = std::make_unique<int>()] { THROWS(WOULD_DEADLOCK, moved.stop()); });
    moved.loop(0).schedule(2ms, [&] { moved.request_stop(1s); });
    CHECK(moved.wait(PATIENCE) && !moved.turn());
}

struct Explosive {
    ~Explosive() noexcept(false) { throw std::runtime_error("boom"); }
};

static void exceptions_outside_a_pipeline_are_logged() {
    static std::string lines;
    set_logger(FERRULE_LOG_ERROR, [](ferrule_log_level, std::string_view line) {
        lines += line;
        throw std::runtime_error("even the logger");
    });
    Engine engine = on_this_thread();
    auto expect_logged = [&](const char *words) {
        EVENTUALLY(engine.turn() && lines.find(words) != lines.npos);
        lines.clear();
    };
    engine.loop(0).execute([] { throw std::runtime_error("now"); });
    expect_logged("a task failed: now");
    engine.loop(0).schedule(1ms, [] { throw 1; });
    expect_logged("no std::exception");
    make_promise().first.on_done([](Result<void> cancelled) { cancelled.value(); });
    expect_logged("a promise's callback failed");
    make_object<Explosive>();
    expect_logged("a destructor failed: boom");
    auto listener = engine.listen("127.0.0.1:0", [](Pipeline) { throw std::runtime_error("full"); });
    engine.connect(listener.address().text, no_handlers);
    expect_logged("the set-up failed: full");
    reset_logger();
}

int main() {
    RUN(a_client_and_a_server_talk_and_the_destructor_stops_them);
    RUN(errors_carry_status_message_and_errno);
    RUN(a_host_drives_an_adopted_socket);
    RUN(exceptions_outside_a_pipeline_are_logged);
}
