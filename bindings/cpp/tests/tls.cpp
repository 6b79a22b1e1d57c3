// TLS: options on their way to C, and the outcome on its way back.
#include "support.hpp"

static const std::string DATA = "engine/tests/data/tls/";

static TlsClientOptions trusting() {
    TlsClientOptions options;
    options.ca = DATA + "ca.pem";
    return options;
}

static void options_arrive_and_each_side_knows_its_peer() {
    TlsServerOptions for_server;
    for_server.certificates = {{DATA + "client.pem", DATA + "client-key.pem"},
                               {DATA + "server.pem", DATA + "server-key.pem"}};
    for_server.alpn = {"new", "old"};
    for_server.client_ca = DATA + "ca.pem";
    TlsClientOptions for_client = trusting();
    for_client.alpn = {"old", "new"};
    for_client.certificate = {DATA + "client.pem", DATA + "client-key.pem"};
    for_client.max_version = FERRULE_TLS_1_2;
    CHECK(for_client.verify && for_client.resumption && for_client.handshake_timeout == millis(10s));

    Engine engine;
    auto tell_subject = [](Context ctx, Message) { ctx.write(TlsInfo::of(ctx.channel())->peer_subject); };
    auto listener = engine.listen("127.0.0.1:0", [=, tls = TlsServer(for_server)](Pipeline it) {
        it.add(tls, codec::Lines(), tell_subject);
    });
    auto reply = make_promise<std::string>();
    auto setup = [&](Pipeline it) {
        it.add(TlsClient(for_client).with_server_name("localhost"), codec::Lines(),
               [done = reply.second](Context, Message line) { done.succeed(line.bytes()); });
    };
    Channel channel = engine.connect(listener.address().text, setup).wait(PATIENCE);
    channel.write("who am I?");
    IS(reply.first.wait(PATIENCE), "CN=device-1,O=Example");

    TlsInfo info = *TlsInfo::of(channel);
    CHECK(info.version == FERRULE_TLS_1_2 && info.peer_chain.size() == 1);
    CHECK(info.peer_names == std::vector<std::string>{"DNS:localhost", "IP:127.0.0.1", "IP:::1"});
    IS(info.alpn, "new"), IS(info.peer_common_name, "localhost");
}

static void refusals_throw_and_a_reload_takes_effect() {
    THROWS(TLS, TlsServer(DATA + "server.pem"));
    THROWS(INVALID_ARGUMENT, TlsServer{TlsServerOptions()});
    TlsServer tls(DATA + "client.pem", DATA + "client-key.pem");
    Engine engine;
    auto listener = engine.listen("127.0.0.1:0", [tls](Pipeline it) { it.add(tls); });
    auto connect = [&, client = TlsClient(trusting())] {
        return engine.connect(listener.address().text, [&](Pipeline it) { it.add(client); }).wait(PATIENCE);
    };
    tls.reload();
    THROWS(TLS, connect());
    TlsServerOptions renewed;
    renewed.certificates = {{DATA + "server.pem", DATA + "server-key.pem"}};
    tls.reload(renewed);
    CHECK(TlsInfo::of(connect())->version == FERRULE_TLS_1_3);
}

struct Upgrades {
    void on_event(Context, Message event) { note(TlsInfo::is_event(event) ? "tls" : "other"); }
};

static void tls_added_to_an_open_channel_ends_with_an_event() {
    TestChannel server = open_with(Upgrades()), client = open_with(Upgrades());
    server.channel().fire(make_object<int>(1));
    CHECK(!TlsInfo::of(server.channel()));
    TlsServer tls(DATA + "server.pem", DATA + "server-key.pem");
    server.channel().pipeline().insert(Place::first(), tls);
    client.channel().pipeline().insert(Place::first(), TlsClient(trusting()).with_server_name("localhost"));
    for (int flight = 0; flight < 2; flight++) {
        server.receive(client.take_sent());
        client.receive(server.take_sent());
    }
    NOTED("other tls tls");
    CHECK(TlsInfo::of(server.channel())->peer_subject.empty());
}

int main() {
    RUN(options_arrive_and_each_side_knows_its_peer);
    RUN(refusals_throw_and_a_reload_takes_effect);
    RUN(tls_added_to_an_open_channel_ends_with_an_event);
}
