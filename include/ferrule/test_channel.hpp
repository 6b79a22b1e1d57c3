// A real channel and pipeline with no socket and no thread.
#ifndef FERRULE_TEST_CHANNEL_HPP
#define FERRULE_TEST_CHANNEL_HPP

#include "pipeline.hpp"

namespace ferrule {

/// The test is the peer, and moves the clock. Each call first runs whatever is due.
class TestChannel : public detail::Unique<ferrule_test, ferrule_test_free> {
public:
    /// A message that passed the last handler: `buffer` for bytes and text, or else `object`.
    struct Taken {
        ferrule_kind kind;
        Buffer buffer;
        Object object;
    };

    /// Runs `setup(Pipeline)` and opens the channel.
    template <class Setup, std::enable_if_t<std::is_invocable_v<Setup &, Pipeline &>, int> = 0>
    explicit TestChannel(Setup setup, const ConnectionOptions &options = {})
        : Unique(detail::fetch<ferrule_test>(ferrule_test_new, &options, &detail::run_setup<Setup>, &setup)) {
    }

    Channel channel() const { return Channel(detail::fetch<ferrule_channel>(ferrule_test_channel, raw())); }
    void run() { check(ferrule_test_run(raw())); }
    void advance(Duration time) { check(ferrule_test_advance(raw(), time.millis)); }

    void receive(std::string_view bytes) {
        check(ferrule_test_receive(raw(), detail::start(bytes), bytes.size()));
    }
    void end_input() { check(ferrule_test_end_input(raw())); }
    /// The peer resets the connection.
    void reset() { check(ferrule_test_reset(raw())); }
    /// Lets the peer take only this many more bytes.
    void set_send_window(uint64_t window) { check(ferrule_test_set_send_window(raw(), window)); }

    /// What the peer has taken since the last call.
    std::string take_sent() {
        return std::string(Buffer(detail::fetch<ferrule_buffer>(ferrule_test_take_sent, raw())).bytes());
    }
    std::optional<Taken> take_message() {
        auto taken = detail::fetch<ferrule_taken>(ferrule_test_take_message, raw());
        if (taken.kind == FERRULE_KIND_NONE) return std::nullopt;
        return Taken{taken.kind, Buffer(taken.buffer), Object(taken.object)};
    }
    /// The oldest error that no handler took.
    std::optional<Error> take_error() {
        if (ferrule_test_take_error(raw()) == FERRULE_OK) return std::nullopt;
        return Error(ferrule_last_error());
    }
    bool has_ended_output() { return detail::fetch<bool>(ferrule_test_has_ended_output, raw()); }
    /// Its kind is FERRULE_CLOSE_NONE until the channel has closed.
    CloseReason close_reason() {
        return {detail::fetch<ferrule_close_reason>(ferrule_test_close_reason, raw())};
    }
};

}  // namespace ferrule

#endif
