// UDP channels and their datagrams.
#include <future>

#include "support.hpp"

template <class T>
static T take(std::promise<T> &promise) {
    auto future = promise.get_future();
    CHECK(future.wait_for(PATIENCE) == std::future_status::ready);
    return future.get();
}

static void a_bound_channel_answers_now_later_and_unasked() {
    std::promise<Datagram> request;
    std::promise<std::string> replies;
    Engine engine;
    UdpOptions options;
    options.max_datagram_size = 100;
    auto answer = [&](Context ctx, Message message) {
        ctx.reply(message, "now");
        request.set_value(Datagram(message));
    };
    Channel server = engine.bind_udp("127.0.0.1:0", [&](Pipeline it) { it.add(answer); }, options).channel;
    auto gather = [&, all = std::string()](Context ctx, Message reply) mutable {
        THROWS(INVALID_ARGUMENT, Datagram{reply});
        THROWS(INVALID_ARGUMENT, ctx.reply(reply, "plain bytes have no sender"));
        all += "[" + std::string(reply.bytes()) + "]";
        if (reply.bytes().empty()) replies.set_value(all);
    };
    Channel client =
        engine.connect_udp(server.local_address().text, [&](Pipeline it) { it.add(gather); }).wait(PATIENCE);
    client.write("request");

    Datagram kept = take(request);
    IS(kept.bytes(), "request");
    IS(kept.address().text, client.local_address().text);
    server.write(kept.make_reply("later"));
    server.write(Datagram(kept.address().text, ""));
    IS(take(replies), "[now][later][]");
    THROWS(INVALID_ARGUMENT, Datagram("no address", "bytes"));
    THROWS(IO, engine.loop(0).bind_udp(server.local_address().text, [](Pipeline) {}));
}

int main() {
    RUN(a_bound_channel_answers_now_later_and_unasked);
}
