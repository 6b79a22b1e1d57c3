// A handler's place in its pipeline: during a callback, and kept for later.
#ifndef FERRULE_CONTEXT_HPP
#define FERRULE_CONTEXT_HPP

#include "channel.hpp"

namespace ferrule {

/// For later, or for another thread. Calls that return bool give false when the channel is closing.
class KeptContext : public detail::Shared<ferrule_kept_ctx, ferrule_kept_ctx_release> {
public:
    using Shared::Shared;

    bool write(Payload payload) const {
        return detail::in_time(ferrule_kept_ctx_write(raw(), payload.raw(), nullptr));
    }
    void send(Payload payload, Duration timeout = forever) const {
        check(ferrule_kept_ctx_send(raw(), payload.raw(), timeout.millis));
    }
    bool pass(Payload payload) const { return detail::in_time(ferrule_kept_ctx_pass(raw(), payload.raw())); }
    bool fire(Payload event) const { return detail::in_time(ferrule_kept_ctx_fire(raw(), event.raw())); }
    bool end_handshake() const { return detail::in_time(ferrule_kept_ctx_end_handshake(raw())); }
    template <class Callback>
    Timer schedule(Schedule when, Callback &&callback) const {
        return detail::start_context_timer(ferrule_kept_ctx_schedule, raw(), when,
                                           std::forward<Callback>(callback));
    }
    Channel channel() const {
        return Channel(detail::fetch<ferrule_channel>(ferrule_kept_ctx_channel, raw()));
    }
};

/// Borrowed until the callback returns; retain() gives a form that can be kept.
class Context {
public:
    explicit Context(ferrule_ctx *raw) noexcept : raw_(raw) {}
    ferrule_ctx *raw() const noexcept { return raw_; }

    /// Writes anything that a Payload takes, starting with the handler before this one. Returns false if
    /// the channel is closing, which a handler need not check.
    template <class Content>
    bool write(Content &&content) const {
        auto any = [](ferrule_ctx *ctx, ferrule_payload it) {
            return ferrule_ctx_write_payload(ctx, it, nullptr);
        };
        return detail::in_time(call_for(content, ferrule_ctx_write, ferrule_ctx_write_message, any));
    }
    /// The promise is kept when the kernel has the bytes.
    Promise<> write_with_promise(Payload payload) const {
        return Promise<>(detail::fetch<ferrule_promise>(ferrule_ctx_write_payload, raw_, payload.raw()));
    }
    /// Writes a datagram to the sender of this one, from the address that it came to.
    bool reply(Message datagram, std::string_view bytes) const {
        return detail::in_time(ferrule_ctx_reply(raw_, datagram.raw(), detail::start(bytes), bytes.size()));
    }
    /// Writes at once, ahead of what other threads have queued; a handshake writes this way.
    void emit(Payload payload) const { check(ferrule_ctx_emit(raw_, payload.raw())); }
    /// Writes the three as one message without joining them first: an encoder's fastest way.
    bool emit_framed(std::string_view header, Message body, std::string_view trailer = "") const {
        return detail::in_time(ferrule_ctx_emit_framed(raw_, detail::start(header), header.size(), body.raw(),
                                                       detail::start(trailer), trailer.size()));
    }
    bool is_writable() const noexcept { return ferrule_ctx_is_writable(raw_); }

    /// Hands anything that a Payload takes to the next handler. A part of the input needs no copy.
    template <class Content>
    void pass(Content &&content) const {
        check(call_for(content, ferrule_ctx_pass, ferrule_ctx_pass_message, ferrule_ctx_pass_payload));
    }
    /// Hands a user event, which is an object, to the next handler.
    void fire(Payload event) const { check(ferrule_ctx_fire(raw_, event.raw())); }
    /// Tells the handlers after this one of an error that the channel survives.
    void report(const Error &error) const { check(ferrule_ctx_report(raw_, error.status(), error.what())); }

    /// For a decoder: how many bytes at the start of the input it has seen before and left.
    size_t seen() const noexcept { return ferrule_ctx_seen(raw_); }
    /// For a decoder, as `return ctx.need(total)`: do not call again until the input has that many bytes.
    size_t need(size_t total) const {
        check(ferrule_ctx_need(raw_, total));
        return 0;
    }
    bool is_last_input() const noexcept { return ferrule_ctx_is_last_input(raw_); }

    /// Until the end, later handlers hear no open event and their writes wait. `what` names it in errors.
    void begin_handshake(std::string_view what, Duration timeout) const {
        check(ferrule_ctx_begin_handshake(raw_, detail::terminated(what).c_str(), timeout.millis));
    }
    void end_handshake() const { check(ferrule_ctx_end_handshake(raw_)); }
    /// How long the channel has been quiet. This asks the kernel, so it belongs in a timer.
    ferrule_idle_times idle_times() const {
        return detail::fetch<ferrule_idle_times>(ferrule_ctx_idle_times, raw_);
    }

    /// Runs `callback(Context)` at this place. It never runs once the handler has been removed, so it may
    /// capture `this`.
    template <class Callback>
    Timer schedule(Schedule when, Callback &&callback) const {
        return detail::start_context_timer(ferrule_ctx_schedule, raw_, when,
                                           std::forward<Callback>(callback));
    }

    void close() const { check(ferrule_ctx_close(raw_)); }
    void close(uint32_t user_code) const { check(ferrule_ctx_close_with(raw_, user_code)); }
    Channel channel() const noexcept { return Channel(ferrule_ctx_channel(raw_)); }
    Pipeline pipeline() const noexcept;
    std::string name() const { return detail::fetch_text(ferrule_ctx_name, raw_); }
    KeptContext retain() const {
        return KeptContext(detail::fetch<ferrule_kept_ctx>(ferrule_ctx_retain, raw_));
    }

private:
    /// Bytes and messages have C calls of their own, which skip the making of a payload.
    template <class Content, class ForBytes, class ForMessage, class ForAny>
    ferrule_status call_for(Content &content, [[maybe_unused]] ForBytes for_bytes,
                            [[maybe_unused]] ForMessage for_message, [[maybe_unused]] ForAny for_any) const {
        if constexpr (std::is_convertible_v<Content &, std::string_view> && !std::is_array_v<Content>) {
            std::string_view bytes = content;
            return for_bytes(raw_, detail::start(bytes), bytes.size());
        } else if constexpr (std::is_same_v<std::remove_const_t<Content>, Message>) {
            return for_message(raw_, content.raw());
        } else {
            return for_any(raw_, Payload(content).raw());
        }
    }

    ferrule_ctx *raw_;
};

namespace detail {

/// Runs `code(Context)`, and turns an exception into the callback's failure. Left to itself, GCC would
/// keep this as a second call for each message.
template <class Code>
[[gnu::always_inline]] inline void run_in_pipeline(ferrule_ctx *raw, Code &&code,
                                                   const ferrule_error *given = nullptr) noexcept {
    try {
        Context ctx(raw);
        code(ctx);
    } catch (...) {
        ferrule_ctx_pass_error(raw, caught(given));
    }
}

template <class Callback>
void run_with_context(ferrule_ctx *raw, void *callback) noexcept {
    run_in_pipeline(raw, *static_cast<Callback *>(callback));
}

}  // namespace detail
}  // namespace ferrule

#endif
