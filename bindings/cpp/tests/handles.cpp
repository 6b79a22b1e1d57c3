// Copies retain, destruction releases, and the user's own values travel as objects.
#include "support.hpp"

namespace app {
struct Login {
    std::string user;
    Tracked tracked{};
};
}  // namespace app

static_assert(std::is_nothrow_move_constructible_v<Buffer> && std::is_nothrow_move_assignable_v<Buffer>);
static_assert(std::is_nothrow_move_constructible_v<Timer> && !std::is_copy_constructible_v<Engine>);
static_assert(sizeof(Buffer) == sizeof(ferrule_buffer) && std::is_trivially_copyable_v<Channel>);
static_assert(millis(1ns) == 1 && millis(2s) == 2000 && millis(-1s) == 0 && millis(0.25s) == 250);
static_assert(millis(std::chrono::hours::max()) == FERRULE_FOREVER && forever.millis == FERRULE_FOREVER);

static void a_buffers_copy_has_its_own_handle_and_a_move_keeps_it() {
    Buffer first = Buffer::from("abc"), copy = first;
    uint64_t id = first.raw().id;
    Buffer moved = std::move(first);
    CHECK(!first && moved.raw().id == id && copy.raw().id != id && !Buffer(first));
    THROWS(INVALID_HANDLE, first.bytes());
    copy.skip(1), copy.write("d");
    IS(moved.bytes(), "abc");
    IS(copy.bytes(), "bcd");
    Buffer &same = moved;
    moved = same, moved = std::move(same);
    IS(moved.bytes(), "abc");
    ferrule_buffer replaced = moved.raw();
    moved = copy;
    FAILS(INVALID_HANDLE, ferrule_buffer_release(replaced));
}

static void buffers_hold_integers_and_slices() {
    Buffer buffer = Buffer::with_capacity(4, 8);
    buffer.write_integer<int16_t>(-2), buffer.write_integer<uint16_t>(0x6162, FERRULE_LITTLE_ENDIAN);
    CHECK(buffer.read_integer<int16_t>() == -2 && buffer.size() == 2);
    IS(buffer.slice(1, 1).bytes(), "a");
    THROWS(CAPACITY, buffer.write("far too long"));
    THROWS(OUT_OF_BOUNDS, buffer.read_integer<uint32_t>());
    Buffer head = buffer.read_slice(1);
    head.push(buffer);
    IS(head.bytes(), "ba");
}

static void objects_travel_as_messages_and_events_and_end_with_their_last_holder() {
    struct Greeter {
        void on_event(Context ctx, Message event) {
            CHECK(!event.get<int>());
            ctx.channel().set_data("login", event.retain_object());
            note("%s", event.get<const app::Login>()->user.c_str());
        }
    };
    auto parse = [](Context ctx, Message line) {
        Object login = make_object<app::Login>(std::string(line.bytes()));
        ctx.fire(login), ctx.pass(login);
    };
    Object kept;
    {
        auto test = open_with(parse, Greeter());
        CHECK(!test.channel().data("login").get<app::Login>());
        test.receive("ada");
        NOTED("ada");
        kept = test.channel().data("login");
        CHECK(test.take_message().value().object.get<app::Login>() == kept.get<app::Login>() &&
              !test.take_message());
        test.channel().write(kept);
        CONTAINS(test.take_error().value().what(), "app::Login");
    }
    CHECK(Tracked::alive == 1 && !kept.get<std::string>());
    kept = {};
    CHECK(Tracked::alive == 0);
}

static void local_types_that_are_spelt_alike_stay_apart() {
    Object first;
    {
        struct Twin {};
        first = make_object<Twin>();
        CHECK(first.get<Twin>());
    }
    struct Twin {};
    CHECK(!first.get<Twin>());
}

static void a_kept_context_and_a_hold_finish_a_reply_later() {
    KeptContext kept;
    Buffer request;
    Hold hold;
    auto test = open_with(codec::Lines(), [&](Context ctx, Message message) {
        kept = ctx.retain(), request = message.retain(), hold = ctx.channel().hold();
    });
    test.receive("late\n");
    test.end_input();
    Hold copy = hold;
    hold = {};
    test.run();
    CHECK(kept.write(request) && kept.channel() == test.channel() && !test.has_ended_output());
    copy = {};
    IS(test.take_sent(), "late\n");
    CHECK(test.has_ended_output());
}

static void a_users_promise_carries_a_value_or_an_error() {
    Promise<std::string> promise;
    Completer<std::string> completer;
    std::tie(promise, completer) = make_promise<std::string>();
    promise.on_done([](Result<std::string> result) { note("%s", result.value().c_str()); });
    CHECK(!promise.is_done());
    THROWS(TIMED_OUT, promise.wait(1ms));
    CHECK(completer.succeed("kept") && !completer.succeed("twice") && promise.is_done());
    NOTED("kept");
    IS(Promise<std::string>(promise).wait(), "kept");

    auto failing = make_promise();
    failing.first.on_done(
        [](Result<void> result) { note("%d %s", bool(result), result.error().value().what()); });
    failing.second.fail(Error(FERRULE_ERROR_NOT_FOUND, "gone"));
    NOTED("0 gone");
    THROWS(NOT_FOUND, failing.first.wait());
    Promise<> abandoned = make_promise().first;
    THROWS(CANCELLED, abandoned.wait());
}

static void a_failed_write_says_whether_bytes_had_left() {
    auto test = open_with(Sink());
    test.set_send_window(2);
    Promise<> sent = test.channel().write_with_promise("four");
    test.run();
    CHECK(test.channel().backlog() == 2);
    test.reset();
    CHECK(error_of([&] { sent.wait(); }).partly_sent());
}

int main() {
    RUN(a_buffers_copy_has_its_own_handle_and_a_move_keeps_it);
    RUN(buffers_hold_integers_and_slices);
    RUN(objects_travel_as_messages_and_events_and_end_with_their_last_holder);
    RUN(local_types_that_are_spelt_alike_stay_apart);
    RUN(a_kept_context_and_a_hold_finish_a_reply_later);
    RUN(a_users_promise_carries_a_value_or_an_error);
    RUN(a_failed_write_says_whether_bytes_had_left);
}
