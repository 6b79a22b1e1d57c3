// Ferrule's servers in C++. Usage: servers SCENARIO
#include <condition_variable>
#include <deque>
#include <ferrule.hpp>
#include <mutex>

#include "../settings.h"

using namespace ferrule;
using namespace std::chrono_literals;

struct Echo {
    void on_message(Context ctx, Message message) { ctx.write(message); }
};

struct Ack {
    void on_message(Context ctx, Message frame) { ctx.write(frame.bytes().substr(0, 8)); }
};

struct Pages {
    void on_message(Context ctx, Message message) {
        http::Request request(message);
        request.respond(ctx, 200, request.path() == "/hello" ? text("Hello, World!") : request.body());
    }
};

struct EchoDatagram {
    void on_message(Context ctx, Message message) { ctx.reply(message, Datagram(message).bytes()); }
};

struct Member {
    Group room;
    bool greets;
    void on_open(Context ctx) {
        room.add(ctx.channel());
        if (greets) ctx.write("");
    }
    void on_message(Context, Message message) { room.broadcast(message); }
};

struct TickLater {
    void on_message(Context ctx, Message) {
        ctx.schedule(1ms, [](Context due) { due.write("tick"); });
    }
};

struct Deadline {
    Timer timer;
    void on_message(Context ctx, Message frame) {
        timer.cancel();
        timer = ctx.schedule(1min, [](Context due) { due.close(); });
        Ack().on_message(ctx, frame);
    }
};

struct SubmitTask {
    WorkerPool pool;
    void on_message(Context ctx, Message) {
        Channel channel = ctx.channel();
        pool.submit_for(channel, [] {}, [channel](Result<void> result) { result && channel.write("tick"); });
    }
};

struct SendFile {
    FileRegion file;
    void on_message(Context ctx, Message) { ctx.write(file); }
};

// Takes orders on the loop, and writes their payloads from the thread that calls `run`.
class Producer {
public:
    void on_message(Context ctx, Message frame) {
        std::unique_lock held(lock_);
        orders_.emplace_back(ctx.channel(), frame.bytes());
        held.unlock();
        has_orders_.notify_one();
    }

    [[noreturn]] void run(size_t copies) {
        for (;;) {
            std::unique_lock held(lock_);
            has_orders_.wait(held, [this] { return !orders_.empty(); });
            auto [channel, payload] = std::move(orders_.front());
            orders_.pop_front();
            held.unlock();
            for (size_t left = copies; left; left--) channel.write(payload);
        }
    }

private:
    std::mutex lock_;
    std::condition_variable has_orders_;
    std::deque<std::pair<Channel, std::string>> orders_;
};

using Setup = std::function<void(Pipeline)>;

template <class... Handlers>
Setup adding(Handlers... handlers) {
    return [=](Pipeline pipeline) { pipeline.add(handlers...); };
}

Setup setup_for(std::string_view scenario, const Engine &engine, std::shared_ptr<Producer> producer) {
    codec::LengthField frames;
    websocket::Server websocket("/ws");
    Group room = engine.group(setting("BENCH_TOPIC"));
    auto tls = [] { return TlsServer(setting("BENCH_CERTIFICATE"), setting("BENCH_KEY")); };
    auto new_pool = [&] {
        WorkerPoolOptions options;
        options.workers = number("BENCH_WORKERS");
        return WorkerPool(engine, options);
    };

    if (scenario == "echo") return adding(Echo());
    if (scenario == "frames") return adding(frames, Ack());
    if (scenario == "lines") return adding(codec::Lines(), Echo());
    if (scenario == "delimiter") return adding(codec::Delimiter({std::string_view("", 1)}), Echo());
    if (scenario == "fixed") return adding(codec::FixedLength(number("BENCH_SIZE")), Echo());
    if (scenario == "text") return adding(codec::Lines(), codec::Text(), Echo());
    if (scenario == "tls") return adding(tls(), frames, Echo());
    if (scenario == "http" || scenario == "post") return adding(http::Server(), Pages());
    if (scenario == "ws" || scenario == "deflate") return adding(websocket, Echo());
    if (scenario == "wss") return adding(tls(), websocket, Echo());
    if (scenario == "fanout") return adding(websocket, Member{room, false});
    if (scenario == "threads") return adding(frames, producer);
    if (scenario == "tasks") return adding(frames, SubmitTask{new_pool()});
    if (scenario == "timers") return adding(frames, TickLater());
    if (scenario == "deadlines") return adding(frames, Deadline());
    if (scenario == "udp") return adding(EchoDatagram());
    if (scenario == "file") return adding(frames, SendFile{FileRegion::open(setting("BENCH_FILE"))});
    if (scenario == "offload") {
        return [frames, pool = new_pool()](Pipeline pipeline) { pipeline.add(frames, Offload(pool, Ack())); };
    }
    if (scenario == "proxy") {
        return [](Pipeline pipeline) {
            Channel client = pipeline.channel();
            client.loop().connect(upstream(""), [client](Pipeline other) { client.join(other.channel()); });
        };
    }
    if (scenario != "redis-receive") fail("no such scenario");
    redis::Bridge(engine, upstream("redis://")).ready().wait();
    return adding(frames, Member{room, true});
}

int main(int argc, char **argv) {
    std::string_view scenario = argv[argc - 1];
    EngineOptions options;
    options.loops = number("BENCH_LOOPS");
    Engine engine(options);
    auto producer = std::make_shared<Producer>();
    Setup setup = setup_for(scenario, engine, producer);
    announce(scenario == "udp" ? engine.bind_udp("127.0.0.1:0", setup).wait().local_address().port
                               : engine.listen("127.0.0.1:0", setup).address().port);
    if (scenario == "threads") producer->run(number("BENCH_DEPTH"));
    engine.wait();
}
