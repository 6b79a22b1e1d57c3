// Requests, and links.
#include "support.hpp"

static std::string first_word(Message message) {
    if (message.bytes() == "bad") throw std::runtime_error("unreadable");
    return std::string(message.bytes().substr(0, message.bytes().find(' ')));
}

static void requests_find_their_replies_by_a_function() {
    Reply kept;
    {
        Requests requests;
        requests.window = 1;
        requests.request_id = first_word;
        requests.on_late = [tracked = Tracked()](Channel, Message reply) {
            note("late:%s", std::string(reply.bytes()).c_str());
        };
        TestChannel test = open_with(codec::Lines(), requests, Sink());
        Channel channel = test.channel();
        auto answered = channel.request("one ?", 1s), lost = channel.request("two ?", 1s);
        auto cancelled = channel.request("three ?", 1s);
        answered.on_done([](Result<Reply> it) { note("%s", it.value().bytes.c_str()); });
        THROWS(INVALID_ARGUMENT, channel.request("one again", 1s));
        THROWS(INVALID_ARGUMENT, channel.request(std::string(200, 'x'), 1s));
        IS(error_of([&] { channel.request("bad", 1s); }).what(), "unreadable");
        test.receive("news\none !\n");
        CHECK(cancelled.cancel() && lost.cancel() && !answered.cancel());
        THROWS(NOT_SENT, cancelled.wait());
        THROWS(OUTCOME_UNKNOWN, lost.wait());
        test.receive("two !\n");
        NOTED("[news] one ! late:two !");
        kept = answered.wait();
    }
    CHECK(kept.bytes == "one !" && !kept.object && Tracked::alive == 0);
}

static void a_reply_may_be_an_object() {
    Requests requests;
    requests.reply_id = [](Message it) { return std::to_string(*it.get<int>()); };
    auto parse = [](Context ctx, Message line) {
        ctx.pass(make_object<int>(std::stoi(std::string(line.bytes()))));
    };
    TestChannel test = open_with(codec::Lines(), parse, requests);
    auto request = test.channel().request("1234 ?", 1s);
    test.receive("1234\n");
    CHECK(*request.wait().object.get<int>() == 1234);
}

static void a_link_logs_in_by_a_request_after_a_failure() {
    Engine engine;
    Listener server = engine.listen("127.0.0.1:0", [](Pipeline it) { it.add(echo); });
    LinkCallbacks callbacks;
    callbacks.setup = [tracked = Tracked()](Pipeline it) { it.add(codec::Lines(), Requests()); };
    callbacks.login = [attempt = 0](const Link &link, Channel channel) mutable {
        if (++attempt == 1) throw std::runtime_error("thrown");
        if (attempt == 2) return CHECK(link.end_login(channel, Error(FERRULE_ERROR_PROTOCOL, "denied")));
        CHECK(!link.write("early"));
        channel.request("auth", PATIENCE).on_done([=](Result<Reply> it) {
            link.end_login(channel, it.error());
        });
    };
    callbacks.on_state = [](const Link &, const LinkState &state) {
        if (state.error)
            note("%s:%s:%d", state.reason.name().data(), state.error->what(), int(state.delay.count()));
    };
    LinkOptions options;
    options.min_delay = 1, options.jitter_percent = 0, options.login_timeout = PATIENCE_MS;
    THROWS(INVALID_ARGUMENT, Link(engine, "no port", callbacks));
    Link link(engine, server.address().text, std::move(callbacks), options);

    Channel channel = link.ready().wait(PATIENCE);
    CHECK(channel == link.channel() && link.state().phase == FERRULE_LINK_READY);
    IS(link.request("0001 hi", PATIENCE).wait().bytes, "0001 hi");
    CHECK(link.write("bye"));
    link.close();
    link.closed().wait(PATIENCE);
    NOTED("error:thrown:1 error:denied:2");
    THROWS(NOT_SENT, link.request("0002", PATIENCE).wait());
    THROWS(NOT_SENT, link.channel());
    CHECK(link.state().phase == FERRULE_LINK_CLOSED && Tracked::alive == 0);
}

int main() {
    RUN(requests_find_their_replies_by_a_function);
    RUN(a_reply_may_be_an_object);
    RUN(a_link_logs_in_by_a_request_after_a_failure);
}
