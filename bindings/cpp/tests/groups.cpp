// Groups, the registry, files, idle events, the heartbeat and handshakes.
#include "support.hpp"

static void a_group_and_its_copies_reach_the_same_members() {
    Group group, copy = group;
    TestChannel one = open_with(codec::Lines()), two = open_with(codec::Lines());
    CHECK(group.add(one.channel()) && copy.add(two.channel()) && !group.add(two.channel()));
    CHECK(group.size() == 2 && group.channels().size() == 2 && group.name().empty());
    group.broadcast("a");
    group.broadcast_except(std::string("b"), one.channel());
    group.send("c", PATIENCE);
    CHECK(group.remove(two.channel()) && !group.contains(two.channel()));
    group.writable().wait(PATIENCE);
    CHECK(group.try_send("d"));
    group.close_members();
    CHECK(!copy.add(one.channel()));
    IS(one.take_sent(), "a\nc\nd\n");
    IS(two.take_sent(), "a\nb\nc\n");
}

static void an_engine_and_its_channels_find_a_group_by_name() {
    Engine engine;
    Listener listener =
        engine.listen("127.0.0.1:0", [](Pipeline it) { it.channel().group("all").add(it.channel()); });
    engine.connect(listener.address().text, [](Pipeline) {}).wait(PATIENCE);
    EVENTUALLY(engine.group("all").size() == 1);
    IS(engine.group("all").name(), "all");
    THROWS(INVALID_ARGUMENT, engine.group(std::string_view("a\0b", 3)));
}

static void a_registry_holds_any_bytes_as_keys() {
    Registry registry;
    TestChannel old = open_with(echo), fresh = open_with(echo);
    std::string key("a\0b", 3);
    CHECK(!registry.add(key, fresh.channel()) && !registry.get("a"));
    CHECK(registry.swap(key, old.channel()) == fresh.channel());
    Channel displaced = old.channel();
    CHECK(registry.add(key, fresh.channel()) == displaced);
    old.end_input();
    CHECK(old.close_reason().kind == FERRULE_CLOSE_REPLACED);
    CHECK(registry.entries() == std::vector<Registry::Entry>{{key, fresh.channel()}});
    CHECK(registry.remove(key) == fresh.channel() && !registry.remove(key) && registry.size() == 0);
}

static void a_file_is_a_payload() {
    FILE *scratch = tmpfile();
    CHECK(fputs("0123456789", scratch) >= 0 && fflush(scratch) == 0);
    FileRegion file = FileRegion::from_descriptor(fileno(scratch), 2);
    CHECK(FileRegion::open("/proc/self/fd/" + std::to_string(fileno(scratch))).size() == 10);
    fclose(scratch);
    TestChannel test = open_with([file](Context ctx, Message) { ctx.write(file.part(1, 2)); });
    test.receive("go");
    test.channel().write(file);
    IS(test.take_sent(), "3423456789");
    THROWS(OUT_OF_BOUNDS, file.part(9));
    THROWS(IO, FileRegion::open("/no/such/file"));
}

static void a_quiet_channel_gets_events_and_pings() {
    struct Watch {
        void on_event(Context ctx, Message event) {
            note("%u:%d", idle_event(event)->count, int(ctx.idle_times().read / 1000));
        }
    };
    Idle idle;
    idle.read = millis(12s);
    Heartbeat heartbeat("ping", "pong");
    heartbeat.is_text = true;
    TestChannel test = open_with(codec::Lines(), idle, heartbeat, Watch());
    test.receive("ping\n");
    test.advance(31s);
    NOTED("1:12 2:24");
    IS(test.take_sent(), "pong\nping\n");
}

static void writes_wait_for_a_handshake() {
    struct Login {
        void on_open(Context ctx) {
            ctx.begin_handshake("login", 1s);
            ctx.emit("who?");
        }
        void on_message(Context ctx, Message answer) {
            answer.bytes() == "now" ? ctx.end_handshake() : void(ctx.retain().end_handshake());
        }
    };
    for (auto answer : {"now", "through a kept context"}) {
        TestChannel test = open_with(Login());
        test.channel().write("early");
        IS(test.take_sent(), "who?");
        test.receive(answer);
        IS(test.take_sent(), "early");
    }
}

int main() {
    RUN(a_group_and_its_copies_reach_the_same_members);
    RUN(an_engine_and_its_channels_find_a_group_by_name);
    RUN(a_registry_holds_any_bytes_as_keys);
    RUN(a_file_is_a_payload);
    RUN(a_quiet_channel_gets_events_and_pings);
    RUN(writes_wait_for_a_handshake);
}
