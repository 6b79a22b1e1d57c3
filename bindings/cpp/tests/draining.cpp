// Quotas, drains and stops.
#include "support.hpp"

struct Polite {
    void on_draining(Context ctx) { ctx.write("bye "); }
};

static void a_quota_shapes_its_members() {
    QuotaOptions limits;
    limits.write_bytes_per_second = 20;
    Quota quota(limits);
    TestChannel test = open_with(echo);
    CHECK(quota.add(test.channel()) && quota.channels() == std::vector{test.channel()});
    test.receive("abcdef");
    IS(test.take_sent(), "ab");
    quota.set_options({});
    IS(test.take_sent(), "cdef");
    CHECK(quota.usage().written_bytes == 6 && quota.options().write_bytes_per_second == FERRULE_AUTO);
    CHECK(quota.remove(test.channel()) && test.channel().set_limits(limits));
    test.receive("abcdef");
    IS(test.take_sent(), "ab");
    test.channel().abort();
    CHECK(!quota.add(test.channel()));
}

static void quotas_have_names() {
    Engine engine;
    QuotaOptions limits;
    limits.connections = 1;
    engine.set_quota("acme", limits);
    Listener server = engine.listen("127.0.0.1:0", [](Pipeline pipeline) { pipeline.add(echo); });
    auto dial = [&] { return engine.connect(server.address().text, [](Pipeline) {}).wait(PATIENCE); };
    CHECK(dial().join_quota("acme"));
    THROWS(OVERLOADED, dial().join_quota("acme"));
    CHECK(engine.quota("acme").usage().refused == 1 && engine.quota("acme").name() == "acme");
    CHECK(engine.quota_names() == std::vector<std::string>{"acme"} && engine.remove_quota("acme"));
    THROWS(NOT_FOUND, engine.quota("acme"));
    THROWS(INVALID_ARGUMENT, engine.set_memory_budget(0));
}

static void a_drain_waits_for_holds_and_reports_those_it_cut() {
    TestChannel test = open_with(Polite(), echo);
    Hold upload = test.channel().hold_for_input("upload"), stuck = test.channel().hold_for("query");
    Promise<DrainReport> drained = test.channel().drain(1s);
    drained.on_done([](Result<DrainReport> result) { note("%s", result.value().cuts.at(0).what.c_str()); });
    test.receive("rest");
    upload = {};
    test.receive("too late");
    IS(test.take_sent(), "bye rest");
    CHECK(test.channel().is_draining() && !drained.is_done());
    test.advance(1s);
    NOTED("query");
    Cut cut = drained.wait(0s).cuts.at(0);
    CHECK(cut.count == 1 && cut.channel == test.channel() && !cut.peer.empty());

    auto [own, completer] = make_promise<DrainReport>();
    completer.succeed(DrainReport{{cut, cut}});
    CHECK(own.wait(0s).cuts.size() == 2);
}

static void a_listener_drains_and_an_engine_stops() {
    EngineOptions options;
    options.stop_timeout = 200;
    Engine engine(options);
    Listener server = engine.listen("127.0.0.1:0", [](Pipeline pipeline) { pipeline.add(echo); });
    Listener unused = engine.listen("127.0.0.1:0", [](Pipeline) {});
    CHECK(unused.drain(PATIENCE).wait(PATIENCE).cuts.empty() && engine.is_ready());
    engine.set_ready(false);
    CHECK(engine.phase() == FERRULE_PHASE_UNREADY);

    ConnectionOptions half_open;
    half_open.allow_half_open = true;
    Channel client = engine.connect(server.address().text, [](Pipeline) {}, half_open).wait(PATIENCE);
    Hold stuck = client.hold_for("query");
    IS(engine.stop().cuts.at(0).what, "query");
    CHECK(engine.phase() == FERRULE_PHASE_STOPPED && !engine.stop_report().cuts.empty());
}

int main() {
    RUN(a_quota_shapes_its_members);
    RUN(quotas_have_names);
    RUN(a_drain_waits_for_holds_and_reports_those_it_cut);
    RUN(a_listener_drains_and_an_engine_stops);
}
