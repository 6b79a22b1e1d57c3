// HTTP through the C++ header.
#include <thread>

#include "support.hpp"

static void a_request_is_read_and_answered_in_its_callback() {
    auto test = open_with(http::Server(), [](Context ctx, Message message) {
        http::Request request(message);
        if (request.path() == "/throw") throw std::runtime_error("on purpose");
        CHECK(request.method() == "PUT" && request.target() == "/a%20b?k=v+1" && request.host() == "h");
        CHECK(request.header("COOKIE") == "a=1" && request.cookie("a") == "1" && !request.header("absent"));
        CHECK(request.query("k") == "v 1" && !request.query("absent") && request.headers().size() == 3);
        THROWS(INVALID_ARGUMENT, request.respond(ctx, 200, "", {{"A", std::string_view("b\0c", 3)}}));
        http::Pairs many(20, {"Name", std::string(50, 'v')});
        CHECK(request.respond(ctx, {201, "Made"}, request.body(), many));
    });
    test.receive("PUT /a%20b?k=v+1 HTTP/1.1\r\nHost: h\r\nCookie: a=1\r\nContent-Length: 2\r\n\r\nhi");
    std::string response = test.take_sent();
    CONTAINS(response.c_str(), "HTTP/1.1 201 Made\r\nName: vvv");
    CHECK(response.size() > 20 * 58 && response.substr(response.size() - 4) == "\r\nhi");
    test.receive("GET /throw HTTP/1.1\r\nHost: h\r\n\r\n");
    CONTAINS(test.take_sent().c_str(), "HTTP/1.1 500 ");
}

static void a_retained_request_switches_protocols_or_gets_a_500() {
    std::vector<http::Request> requests;
    auto test = open_with(http::Server(),
                          [&](Context, Message it) { requests.push_back(http::Request::retain(it)); });
    test.receive("GET / HTTP/1.1\r\nHost: h\r\n\r\n");
    requests.clear();
    CONTAINS(test.take_sent().c_str(), "HTTP/1.1 500 ");
    test.receive("GET / HTTP/1.1\r\nHost: h\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\nhi");
    CHECK(requests.at(0).is_upgrade());
    requests[0].switch_protocols({{"Upgrade", "echo"}},
                                 [](Pipeline it) { it.insert(Place::after("http"), echo); });
    CONTAINS(test.take_sent().c_str(), "\r\n\r\nhi");
}

static void a_call_streams_to_a_server_that_answers_from_a_thread() {
    std::thread producer;
    Engine engine;
    http::Server server;
    server.stream_bodies = true;
    auto relay = [&, request = http::Request(nullptr), body = std::string()](Context,
                                                                             Message message) mutable {
        if (http::Request(message)) request = http::Request::retain(message);
        body += message.bytes();
        if (!http::is_body_end(message)) return;
        if (body.empty()) return void(request.respond(204));
        producer = std::thread([request, body] {
            CHECK(request.start(200, {{"X-Kind", "relay"}}) && request.write(body));
            request.writable().wait(PATIENCE);
            request.send("!");
            CHECK(request.is_writable() && request.finish());
        });
    };
    auto listener = engine.listen("127.0.0.1:0", [&](Pipeline it) { it.add(server, relay); });
    Channel channel =
        engine.connect(listener.address().text, [](Pipeline it) { it.add(http::Client("h")); }).wait(PATIENCE);

    CHECK(http::call(channel, "GET", "/", "", {{"A", "b"}}).wait(PATIENCE).status == 204);
    auto reply = http::start_call(channel, "POST", "/");
    CHECK(channel.write("one ") && channel.write("two") && channel.write(http::body_end()));
    http::Response response = reply.wait(PATIENCE);
    CHECK(response.reason == "OK" && response.header("x-kind") == "relay" && response.body == "one two!");
    engine.stop();
    producer.join();
}

int main() {
    RUN(a_request_is_read_and_answered_in_its_callback);
    RUN(a_retained_request_switches_protocols_or_gets_a_500);
    RUN(a_call_streams_to_a_server_that_answers_from_a_thread);
}
