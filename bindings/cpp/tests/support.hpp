// What the C++ tests add to the assertions of the C tests.
#ifndef SUPPORT_HPP
#define SUPPORT_HPP

#include <atomic>
#include <ferrule.hpp>

#include "../../c/tests/check.h"

using namespace ferrule;
using namespace std::chrono_literals;

#define IS(got, wanted) SAME(std::string(got).c_str(), wanted)
#define THROWS(name, ...) CHECK(error_of([&] { __VA_ARGS__; }).status() == FERRULE_ERROR_##name)

constexpr std::chrono::milliseconds PATIENCE(PATIENCE_MS);

template <class Code>
Error error_of(Code code) {
    try {
        code();
    } catch (const Error &error) {
        return error;
    }
    return Error(FERRULE_OK, "nothing was thrown");
}

/// Counts its instances, copies too, so that a test can see every capture and handler end.
struct Tracked {
    static inline std::atomic<int> alive;

    Tracked() { alive++; }
    Tracked(const Tracked &) { alive++; }
    ~Tracked() { alive--; }
};

/// Notes each message, and takes each error.
struct Sink {
    void on_message(Context, Message message) { note("[%s]", std::string(message.bytes()).c_str()); }
    void on_error(Context, const Error &error) {
        note("%s:%s", ferrule_status_name(error.status()), error.what());
    }
};

inline constexpr auto echo = [](Context ctx, Message message) { ctx.write(message); };

template <class... Handlers>
TestChannel open_with(Handlers &&...handlers) {
    return TestChannel([&](Pipeline pipeline) { pipeline.add(std::forward<Handlers>(handlers)...); });
}

#endif
