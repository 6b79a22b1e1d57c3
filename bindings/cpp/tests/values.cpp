// What comes out of promises, exceptions and lists is what went in.
#include <unistd.h>

#include "support.hpp"

template <class T, class Check>
static void comes_back(const WorkerPool &pool, Channel channel, T value, Check is_right) {
    Promise<T> promise = pool.submit([value] { return value; }), copy = promise;
    CHECK(is_right(copy.wait(PATIENCE)));
    auto verdict = make_promise<bool>();
    auto judge = [&](Result<T> it) { verdict.second.succeed(is_right(it.value())); };
    promise.on_done(judge);
    CHECK(verdict.first.wait(PATIENCE));
    verdict = make_promise<bool>();
    pool.submit_for(channel, [value] { return value; },
                    [done = verdict.second, is_right](Result<T> it) { done.succeed(is_right(it.value())); });
    CHECK(verdict.first.wait(PATIENCE));
}

static void a_task_may_return_what_the_engines_promises_give() {
    Engine engine;
    WorkerPool pool(engine);
    auto listener = engine.listen("127.0.0.1:0", [](Pipeline it) {
        it.add(http::Server(), [](Context ctx, Message message) {
            http::Request request(message);
            CHECK(!request.is_answered() && request.respond(ctx, 201, "made") && request.is_answered());
        });
    });
    auto setup = [](Pipeline it) { it.add(http::Client("localhost")); };
    Channel channel = engine.connect(listener.address().text, setup).wait(PATIENCE);
    comes_back(pool, channel, http::call(channel, "GET", "/").wait(PATIENCE),
               [](const http::Response &it) { return it.status == 201 && it.body == "made"; });
    comes_back(pool, channel, Reply{"pong", {}}, [](const Reply &it) { return it.bytes == "pong"; });
    comes_back(pool, channel, channel, [channel](Channel it) { return it == channel; });
}

static void an_exception_may_quote_any_bytes() {
    auto refuse = [](Context, Message line) {
        throw Error(FERRULE_ERROR_PROTOCOL, "bad line " + std::string(line.bytes()));
    };
    TestChannel test = open_with(refuse, Sink());
    test.receive("caf\xe9");
    test.receive("café");
    NOTED("protocol:bad line caf? protocol:bad line café");
}

static void a_name_in_a_list_holds_no_comma() {
    websocket::ServerOptions options;
    options.origins = {{"https://a.example,*"}};
    THROWS(INVALID_ARGUMENT, websocket::Server{options});
}

static void a_server_name_goes_wherever_its_client_does() {
    const std::string data = "engine/tests/data/tls/";
    Engine engine;
    auto listener = engine.listen(
        "127.0.0.1:0", [tls = TlsServer(data + "server.pem", data + "server-key.pem"),
                        server = websocket::Server()](Pipeline it) { it.add(tls, server); });
    TlsClientOptions trusting;
    trusting.ca = data + "ca.pem";
    auto connect_as = [&](const char *name) {
        websocket::ClientOptions options;
        options.tls = TlsClient(trusting).with_server_name(name);
        websocket::Client client(std::string("wss://") + listener.address().text, options);
        return engine.connect(client.address(), [&](Pipeline it) { it.add(client); }).wait(PATIENCE);
    };
    IS(TlsInfo::of(connect_as("localhost"))->server_name, "localhost");
    THROWS(TLS, connect_as("other.example"));
}

struct Framer {
    static constexpr bool wants_files = true;

    void on_write(Context ctx, Message message) {
        auto file = FileRegion::of(message);
        ctx.emit_framed(std::to_string(file ? file->size() : message.bytes().size()) + ":", message);
    }
};

static void files_guards_and_codes_reach_the_engine() {
    FILE *stream = tmpfile();
    CHECK(ftruncate(fileno(stream), 200000) == 0);
    TestChannel test = open_with(Framer(), [](Context ctx, Message) { ctx.close(7); });
    CHECK(test.channel().try_send("ab") && test.channel().write(FileRegion::from_descriptor(fileno(stream))));
    CHECK(test.take_sent() == "2:ab200000:" + std::string(200000, '\0'));
    fclose(stream);
    {
        PauseGuard pause = test.channel().pause_guard();
        test.receive("x");
        CHECK(test.channel().is_open());
    }
    CHECK(test.close_reason().user_code == 7);
    TestChannel aborted = open_with(Sink());
    CHECK(aborted.channel().abort(8) && aborted.close_reason().user_code == 8);
}

int main() {
    RUN(a_task_may_return_what_the_engines_promises_give);
    RUN(an_exception_may_quote_any_bytes);
    RUN(a_name_in_a_list_holds_no_comma);
    RUN(a_server_name_goes_wherever_its_client_does);
    RUN(files_guards_and_codes_reach_the_engine);
}
