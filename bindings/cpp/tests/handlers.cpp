// Handlers as classes and lambdas, and what becomes of their exceptions.
#include <array>

#include "support.hpp"

/// Notes every callback, and throws from the one that is named.
struct Everything {
    std::string failing;
    Tracked tracked{};

    void visit(const char *name) const {
        note("%s", name);
        if (failing == name) throw std::logic_error(failing + " broke");
    }
    void on_added(Context) { visit("added"); }
    void on_open(Context &) { visit("open"); }
    void on_message(const Context &ctx, const Message &message) const { ctx.pass(message), visit("message"); }
    void on_read_complete(Context) { visit("read_complete"); }
    void on_event(Context, Message) { visit("event"); }
    void on_write(Context ctx, Message message) { visit("write"), ctx.write(message); }
    void on_writability(Context, bool writable) { visit(writable ? "writable" : "unwritable"); }
    void on_flush(Context) { visit("flush"); }
    void on_input_closed(Context) { visit("input_closed"); }
    void on_closing(Context) { visit("closing"); }
    void on_closed(Context, CloseReason) { visit("closed"); }
    void on_removed(Context) { visit("removed"); }
};

static void live_a_whole_life(TestChannel &test) {
    test.receive("x");
    test.channel().fire(make_object<int>(1));
    test.set_send_window(0);
    test.channel().write(std::string(100000, 'x'));
    test.set_send_window(FERRULE_UNLIMITED);
    test.channel().flush();
    test.end_input();
    test.run();
}

static void each_callback_of_a_class_is_wired() {
    auto test = open_with(Everything{""}, Sink());
    CHECK(Tracked::alive == 1);
    live_a_whole_life(test);
    for (auto part :
         {"added open message [x] read_complete event write unwritable writable flush input_closed",
          "closing", "closed removed"}) {
        CONTAINS(notes, part);
    }
    CHECK(Tracked::alive == 0);
}

static void live_with_a_failing(const std::string &callback) {
    notes[0] = 0;
    auto test = open_with(Everything{callback}, Sink());
    live_a_whole_life(test);
    if (auto untaken = test.take_error()) note("%s", untaken->what());
}

static void an_exception_in_any_callback_is_a_pipeline_error() {
    for (std::string name :
         {"open", "message", "read_complete", "event", "write", "unwritable", "flush", "input_closed"}) {
        live_with_a_failing(name);
        CONTAINS(notes, ("handler:" + name + " broke").c_str());
        CHECK((name == "message") == !strstr(notes, "[x]"));
    }
    // At either end of a channel's life the error may find no handler, but it is never lost.
    set_logger(FERRULE_LOG_ERROR, [](ferrule_log_level, std::string_view line) { note("%s", line.data()); });
    for (std::string name : {"added", "closing", "closed", "removed"}) {
        live_with_a_failing(name);
        CONTAINS(notes, (name + " broke").c_str());
    }
    reset_logger();
    CHECK(Tracked::alive == 0);
}

template <class Exception>
static Error untaken(Exception exception) {
    auto test = open_with([&](Context, Message) { throw exception; });
    test.receive("x");
    CHECK(test.close_reason().name() == "error");
    return test.take_error().value();
}

static void any_exception_closes_the_channel_if_nobody_takes_it() {
    IS(untaken(std::runtime_error("plain")).what(), "plain");
    CHECK(untaken(42).status() == FERRULE_ERROR_HANDLER);
    CHECK(untaken(Error(FERRULE_ERROR_CORRUPT_FRAME, "own")).status() == FERRULE_ERROR_CORRUPT_FRAME);
    IS(untaken(std::runtime_error("caf\xe9")).what(), "caf?");
    CHECK(untaken(Error(FERRULE_OK, "no failure")).status() == FERRULE_ERROR_INVALID_ARGUMENT);
}

static void on_error_passes_an_error_on_by_throwing() {
    struct Rethrow {
        void on_error(Context, const Error &error) { throw error; }
    };
    auto test = open_with(Rethrow(), Sink());
    test.channel().raise(Error(FERRULE_ERROR_TIMED_OUT, "late"));
    test.run();
    NOTED("timed_out:late");
    CHECK(test.channel().is_open());
}

static void on_closed_gets_the_error_behind_the_close() {
    struct Mourner final {
        void on_closed(Context, const Closed &closed) { note("%d", closed.error.value().system_errno()); }
    };
    open_with(Mourner()).reset();
    NOTED(std::to_string(ECONNRESET).c_str());
}

static void only_the_callbacks_that_exist_are_wired() {
    const ferrule_handler *table = detail::Table<Sink>::get();
    CHECK(table->on_message && table->on_error);
    CHECK(!table->decode && !table->on_write && !table->on_event && !table->on_open && !table->on_closed);
    CHECK(!table->destroy);  // it has no state to allocate
}

static void answer(Context ctx, Message) {
    ctx.retain().schedule(1s, [](Context later) { later.write("answer"); });
}

static void a_function_is_a_handler_and_a_callable_class_keeps_its_callbacks() {
    struct Callable {
        void operator()(Context, Message) { note("called"); }
        void on_open(Context ctx) { note("%s", ctx.name().c_str()); }
    };
    auto test = open_with(Callable(), answer);
    test.receive("x");
    test.advance(1s);
    NOTED("Callable");
    IS(test.take_sent(), "answer");
}

static void a_write_that_loses_to_a_close_is_quiet() {
    set_logger(FERRULE_LOG_WARNING, [](ferrule_log_level, std::string_view) { note("logged"); });
    KeptContext kept;
    auto test = open_with([&](Context ctx, Message message) {
        kept = ctx.retain();
        ctx.close();
        note("%d", ctx.write(message) + ctx.write("late") + ctx.write(text("late")) + kept.write("late"));
    });
    Channel channel = test.channel();
    test.receive("x");
    test.end_input();
    NOTED("0");
    CHECK(!test.take_error() && test.close_reason().name() == "local");
    CHECK(!channel.write("x") && !kept.write("x") && !channel.flush() && !channel.pause() &&
          !channel.close());
    THROWS(CLOSED, channel.send("x"));
    reset_logger();
}

static void lambdas_decode_and_encode() {
    auto decode = [](Context ctx, std::string_view input) {
        size_t total = 1 + static_cast<uint8_t>(input[0]);
        if (total > 9) throw Error(FERRULE_ERROR_FRAME_TOO_LONG, "long");
        if (input.size() < total) return ctx.need(total);
        ctx.pass(input.substr(1, total - 1));
        return total;
    };
    auto encode = [](Context ctx, Message message) { ctx.emit_framed("<", message, ">"); };
    auto test = open_with(Decoder{decode}, Encoder{encode}, echo);
    test.receive("\2hi\3y");
    test.receive("ou\77");
    IS(test.take_sent(), "<hi><you>");
    CHECK(test.take_error().value().status() == FERRULE_ERROR_FRAME_TOO_LONG && !test.channel().is_open());
}

static void every_kind_of_payload_can_be_written() {
    auto test = open_with([](Context ctx, Message message) {
        ctx.write(std::string_view());
        ctx.write("a"), ctx.write(std::string("b")), ctx.write(std::vector<uint8_t>{'c'}),
            ctx.write(text("d"));
        ctx.write(std::array{std::byte('e')}), ctx.write(Buffer::from("f")), ctx.write(message);
    });
    test.receive("g");
    test.channel().write("h"), test.channel().write(std::string("i\0", 2));
    CHECK(test.take_sent() == std::string("abcdefghi\0", 10));
}

struct Counter {
    std::atomic<int> seen{0};  // neither copies nor moves
    void on_message(Context, Message) { note("%d", ++seen); }
};

static void a_handler_is_each_channels_own_unless_it_is_shared() {
    auto shared = std::make_shared<Counter>();
    auto own = [seen = 10](Context ctx, Message message) mutable { note("%d", ++seen), ctx.pass(message); };
    for (int i = 0; i < 2; i++) open_with(own, shared).receive("x");
    open_with(std::make_unique<Counter>()).receive("x");
    NOTED("11 1 11 2 1");
    CHECK(shared.use_count() == 1);
    THROWS(INVALID_ARGUMENT, open_with(std::unique_ptr<Counter>()));
}

static void handlers_are_placed_replaced_and_removed_by_name() {
    auto test = open_with(codec::Lines(), Sink());
    Pipeline pipeline = test.channel().pipeline();
    pipeline.insert(Place::before("Sink").named("utf8"), codec::Text());
    pipeline.replace("lines", codec::Delimiter{";", "|"});
    test.receive("a;b|cd");
    pipeline.insert(Place::instead_of("lines"), codec::FixedLength(2));
    pipeline.remove("utf8");
    test.run();
    NOTED("[a] [b] [cd]");
    CONTAINS(pipeline.dump().c_str(), "fixed_length > Sink");
    std::string long_name(200, 'n');
    pipeline.insert(Place::first().named(long_name), echo);
    CONTAINS(pipeline.dump().c_str(), long_name.c_str());
    THROWS(NOT_FOUND, pipeline.insert(Place::after("nobody"), Everything{""}));
    THROWS(INVALID_ARGUMENT, pipeline.remove(std::string_view("Sink\0x", 6)));
    CHECK(Tracked::alive == 0);
}

static void codecs_take_options() {
    codec::LengthField framing;
    framing.width = 1;
    auto test = open_with(framing, echo);
    test.receive("\2hi");
    IS(test.take_sent(), "\2hi");
    framing.width = 9;
    CONTAINS(error_of([&] { open_with(framing); }).what(), "width");
}

static void timers_get_a_context_and_end_with_their_owner() {
    struct Ticker {
        int ticks = 0;
        void on_open(Context ctx) {
            ctx.schedule(every(1s), [this, tracked = Tracked()](Context later) {
                later.write(std::to_string(++ticks));
            });
        }
    };
    auto test = open_with(Ticker(), Sink());
    Timer cancelled = test.channel().schedule(1s, [](Context ctx) { ctx.write("never"); });
    CHECK(Timer(cancelled).cancel() && !cancelled.cancel() && !Timer().cancel());
    test.channel().schedule(1500us, [](Context ctx) { ctx.write("soon"); });
    test.advance(1ms);
    IS(test.take_sent(), "");
    test.advance(2s);
    IS(test.take_sent(), "soon12");
    test.channel().schedule(0s, [](Context) { throw std::runtime_error("timer"); });
    test.advance(1ms);
    NOTED("handler:timer");
    test.end_input();
    CHECK(Tracked::alive == 0);
    THROWS(INVALID_ARGUMENT, every(0s));
}

int main() {
    RUN(each_callback_of_a_class_is_wired);
    RUN(an_exception_in_any_callback_is_a_pipeline_error);
    RUN(any_exception_closes_the_channel_if_nobody_takes_it);
    RUN(on_error_passes_an_error_on_by_throwing);
    RUN(on_closed_gets_the_error_behind_the_close);
    RUN(only_the_callbacks_that_exist_are_wired);
    RUN(a_function_is_a_handler_and_a_callable_class_keeps_its_callbacks);
    RUN(a_write_that_loses_to_a_close_is_quiet);
    RUN(lambdas_decode_and_encode);
    RUN(every_kind_of_payload_can_be_written);
    RUN(a_handler_is_each_channels_own_unless_it_is_shared);
    RUN(handlers_are_placed_replaced_and_removed_by_name);
    RUN(codecs_take_options);
    RUN(timers_get_a_context_and_end_with_their_owner);
}
