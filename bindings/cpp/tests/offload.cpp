// Worker pools, tasks and offloaded handlers.
#include <future>

#include "support.hpp"

static WorkerPoolOptions sized(uint64_t workers, uint64_t queue_limit) {
    WorkerPoolOptions options;
    options.workers = workers, options.queue_limit = queue_limit;
    return options;
}

static void expect(TestChannel &test, const std::string &wanted) {
    std::string sent;
    EVENTUALLY((sent += test.take_sent()).size() >= wanted.size());
    IS(sent, wanted.c_str());
}

struct Connection : Tracked {
    explicit Connection(size_t its_index) : index(its_index) {}
    Connection(const Connection &) = delete;
    size_t index;
};

static void tasks_and_worker_state() {
    {
        Engine engine;
        WorkerPool pool(engine, sized(2, 10), [](size_t index) { return Connection(index); });
        CHECK(Tracked::alive == 2);
        auto index = pool.submit([kept = Tracked()] { return worker_state<Connection>().index; });
        CHECK(index.wait(PATIENCE) < 2);
        THROWS(NOT_FOUND, pool.submit([] { worker_state<int>(); }).wait(PATIENCE));
        THROWS(NOT_FOUND, worker_state<Connection>());
        auto thrown = pool.submit([]() -> std::string { throw std::runtime_error("no disk"); });
        IS(error_of([&] { thrown.wait(PATIENCE); }).what(), "no disk");
        auto fail = [](size_t) -> int { throw std::runtime_error("no database"); };
        THROWS(HANDLER, WorkerPool(engine, {}, fail));

        TestChannel test = open_with(codec::Lines());
        Channel channel = test.channel();
        auto reply = [channel](Result<std::string> result) { channel.write(result.value()); };
        pool.submit_for(channel, [] { return std::string("value"); }, reply);
        expect(test, "value\n");
        auto report = [channel](Result<void> result) { channel.write(result.error()->what()); };
        pool.submit_for(channel, [] { throw std::runtime_error("thrown"); }, report);
        expect(test, "thrown\n");
    }
    CHECK(Tracked::alive == 0);
}

struct Counting : Tracked {
    int count = 0;

    void on_message(Context ctx, Message line) {
        CHECK(!ferrule_is_loop_thread());
        if (line.bytes() == "throw") throw std::runtime_error("thrown");
        ctx.write(std::to_string(++count));
    }
    void on_error(Context ctx, const Error &error) { ctx.write(error.what()); }
};

static void handlers_pointers_and_lambdas_are_offloaded() {
    {
        Engine engine;
        WorkerPool pool(engine);
        TestChannel test = open_with(codec::Lines(), Offload(pool, Counting()));
        test.receive("a\nthrow\nb\n");
        expect(test, "1\nthrown\n2\n");
        TestChannel pointed = open_with(codec::Lines(), Offload(pool, std::make_unique<Counting>()));
        pointed.receive("a\n");
        expect(pointed, "1\n");
        TestChannel parallel = open_with(codec::Lines(), Offload(pool, echo).parallel());
        parallel.receive("a\nb\nc\n");
        expect(parallel, "a\nb\nc\n");
        THROWS(INVALID_ARGUMENT, open_with(Offload(pool, Encoder{[kept = Tracked()](Context, Message) {}})));
        THROWS(INVALID_ARGUMENT, Offload(pool, std::unique_ptr<Counting>()));
    }
    CHECK(Tracked::alive == 0);
}

struct Keyed {
    std::shared_future<void> gate;

    uint64_t key_of(Message line) const { return line.bytes().size(); }
    void on_reject(Context ctx, Message) const { ctx.write("busy"); }
    void on_message(Context ctx, Message line) const {
        gate.wait();
        ctx.write(line);
    }
};

static void keys_and_rejections() {
    Engine engine;
    WorkerPool pool(engine, sized(2, 1));
    OffloadOptions options;
    options.queue_ahead = 0;
    std::promise<void> gate;
    TestChannel test = open_with(codec::Lines(), Offload(pool, Keyed{gate.get_future()}, options));
    test.receive("a\n");
    EVENTUALLY(pool.stats().queued == 0);
    test.receive("b\nc\n");
    CHECK(pool.stats().queued == 1 && pool.stats().rejected == 1);
    gate.set_value();
    expect(test, "a\nb\nbusy\n");
}

int main() {
    RUN(tasks_and_worker_state);
    RUN(handlers_pointers_and_lambdas_are_offloaded);
    RUN(keys_and_rejections);
}
