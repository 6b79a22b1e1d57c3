// Ferrule's clients and buffers in C++. Usage: jobs SCENARIO
#include <semaphore.h>

#include <ferrule.hpp>
#include <map>
#include <thread>

#include "../settings.h"

using namespace ferrule;
using namespace std::chrono_literals;

static const std::string topic = setting("BENCH_TOPIC");
static const auto qos = static_cast<uint8_t>(number("BENCH_QOS"));
static std::string payload(number("BENCH_SIZE"), 'x');
static sem_t finished;

void use_buffers(const Engine &) {
    for (size_t count = 0; (count = next_batch(count));) {
        for (size_t left = count; left; left--) {
            Buffer buffer = Buffer::with_capacity(4 + payload.size());
            buffer.write_integer(static_cast<uint32_t>(payload.size()));
            buffer.write(payload);
            Buffer body = buffer.read_slice(buffer.read_integer<uint32_t>());
            if (body.bytes().size() != payload.size()) fail("a slice is wrong");
        }
    }
}

// Makes calls on the channel's loop, where each answer starts the next.
template <class Call>
struct Caller {
    Channel channel;
    Call call;
    size_t unasked = 0, unanswered = 0;

    static std::string body(http::Response response) { return std::move(response.body); }
    static std::string body(Reply reply) { return std::move(reply.bytes); }

    void ask() {
        unasked--;
        call(channel).on_done([this](auto answer) {
            if (!answer || body(answer.value()).compare(8, payload.size(), payload, 8))
                fail("a reply is wrong");
            if (unasked) ask();
            if (--unanswered == 0) sem_post(&finished);
        });
    }

    void run() {
        for (size_t count = 0; (count = next_batch(count));) {
            unasked = unanswered = count;
            channel.loop().execute([this] {
                for (size_t room = number("BENCH_DEPTH"); room && unasked; room--) ask();
            });
            sem_wait(&finished);
        }
    }
};

void make_requests(const Engine &engine) {
    Requests requests;
    requests.id_length = 8;
    auto setup = [&](Pipeline pipeline) { pipeline.add(codec::LengthField(), requests); };
    auto call = [id = uint64_t{0}](Channel channel) mutable {
        std::memcpy(payload.data(), &++id, sizeof id);
        return channel.request(payload, 30s);
    };
    Caller<decltype(call)>{engine.connect(upstream(""), setup).wait(), call}.run();
}

void call_over_http(const Engine &engine) {
    auto setup = [](Pipeline pipeline) { pipeline.add(http::Client("localhost")); };
    auto call = [](Channel channel) { return http::call(channel, "POST", "/echo", payload); };
    Caller<decltype(call)>{engine.connect(upstream(""), setup).wait(), call}.run();
}

void publish_to_broker(const Engine &engine) {
    mqtt::Client client(engine, upstream("mqtt://"));
    client.ready().wait();
    for (size_t count = 0; (count = next_batch(count));) {
        for (size_t left = count; left; left--) client.send_untracked({topic, payload, qos});
        client.send({topic, "", 1}).wait();
    }
}

void receive_from_broker(const Engine &engine) {
    static size_t received;
    mqtt::Settings settings;
    settings.on_message = [](auto &, auto &message) {
        if (message.payload == payload) received++;
        if (message.payload.empty()) sem_post(&finished);
    };
    mqtt::Client client(engine, upstream("mqtt://"), settings);
    client.subscribe({topic, qos}).wait();
    for (size_t count = 0; (count = next_batch(count));) {
        sem_wait(&finished);
        if (std::exchange(received, 0) != count) fail("messages were lost or wrong");
    }
}

void publish_to_redis(const Engine &engine) {
    redis::Bridge bridge(engine, upstream("redis://"));
    bridge.ready().wait();
    Group group = engine.group(topic);
    for (size_t count = 0, total = 0; (count = next_batch(count));) {
        for (size_t left = count; left; left--) group.send(payload);
        for (total += count; bridge.stats().published < total;) std::this_thread::sleep_for(2ms);
    }
}

int main(int argc, char **argv) {
    const std::map<std::string_view, void (*)(const Engine &)> jobs = {
        {"buffers", use_buffers},
        {"requests", make_requests},
        {"http-client", call_over_http},
        {"mqtt-publish", publish_to_broker},
        {"mqtt-receive", receive_from_broker},
        {"redis-publish", publish_to_redis},
    };
    sem_init(&finished, 0, 0);
    jobs.at(argv[argc - 1])(Engine());
}
