// Results that come later.
#ifndef FERRULE_PROMISE_HPP
#define FERRULE_PROMISE_HPP

#include <optional>

#include "object.hpp"
#include "options.hpp"

namespace ferrule {

class Channel;

/// The first cause of a channel's end.
struct CloseReason : ferrule_close_reason {
    /// Such as "peer_closed".
    std::string_view name() const noexcept { return ferrule_close_kind_name(kind); }
};

namespace detail {

/// The value of one of the engine's promises.
template <class T>
T value_of([[maybe_unused]] const ferrule_outcome &outcome) {
    if constexpr (std::is_same_v<T, Channel>) {
        return T(outcome.channel);
    } else if constexpr (std::is_same_v<T, CloseReason>) {
        return T{outcome.close_reason};
    } else if constexpr (!std::is_void_v<T>) {
        return *static_cast<const T *>(outcome.value);
    }
}

/// The user's promises and tasks hold a T as it is, where the engine's hold what a T is made from.
enum class Origin { engine, user };

template <class T>
T value_from([[maybe_unused]] Origin origin, const ferrule_outcome &outcome) {
    if constexpr (!std::is_void_v<T>) {
        if (origin == Origin::user) return *static_cast<const T *>(outcome.value);
    }
    return value_of<T>(outcome);
}

}  // namespace detail

/// How a promise ended, borrowed until its callback returns.
template <class T>
class Result {
public:
    Result(detail::Origin origin, const ferrule_outcome *outcome, const ferrule_error *error) noexcept
        : origin_(origin), outcome_(outcome), error_(error) {}

    explicit operator bool() const noexcept { return !error_; }
    std::optional<Error> error() const { return error_ ? std::optional(Error(error_)) : std::nullopt; }
    /// A copy of the value; throws the error if there is none.
    T value() const {
        if (error_) throw Error(error_);
        return detail::value_from<T>(origin_, *outcome_);
    }

private:
    detail::Origin origin_;
    const ferrule_outcome *outcome_;
    const ferrule_error *error_;
};

/// Ends exactly once. Destroying the handle cancels nothing.
template <class T = void>
class Promise : public detail::Retained<ferrule_promise, ferrule_promise_release, ferrule_promise_retain> {
public:
    using Retained::Retained;
    Promise() = default;
    Promise(ferrule_promise handle, detail::Origin origin) noexcept : Retained(handle), origin_(origin) {}

    /// A copy of the value; throws the promise's error, or FERRULE_ERROR_TIMED_OUT. Not on a loop's thread.
    T wait(Duration timeout = forever) const {
        auto outcome = detail::fetch<ferrule_outcome>(ferrule_promise_wait, raw(), timeout.millis);
        return detail::value_from<T>(origin_, outcome);
    }
    bool is_done() const noexcept { return ferrule_promise_result(raw(), nullptr) != FERRULE_PENDING; }
    /// Gives up a connect or a user's promise. Returns false if it is too late.
    bool cancel() const { return detail::fetch<bool>(ferrule_promise_cancel, raw()); }

    /// Calls `callback(Result<T>)` once; for a channel's promise, on its loop. An exception is logged.
    template <class Callback>
    void on_done(Callback &&callback) const {
        using Stored = std::pair<detail::Origin, std::decay_t<Callback>>;
        ferrule_done_fn run = [](const ferrule_outcome *outcome, const ferrule_error *error, void *user) {
            Stored &stored = *static_cast<Stored *>(user);
            Result<T> result(stored.first, outcome, error);
            detail::run_logged("a promise's callback", [&] { stored.second(result); });
        };
        auto stored = std::make_unique<Stored>(origin_, std::forward<Callback>(callback));
        detail::hand_over(std::move(stored), [&](void *user, auto destroy) {
            return ferrule_promise_on_done(raw(), run, user, destroy);
        });
    }

private:
    detail::Origin origin_ = detail::Origin::engine;
};

/// Completes a user's promise. If the last copy goes first, the promise fails as cancelled.
template <class T = void>
class Completer : public detail::Shared<ferrule_completer, ferrule_completer_release> {
public:
    using Shared::Shared;

    /// Keeps the promise with a T made from `arguments`. Returns false if it had ended already.
    template <class... Arguments>
    bool succeed(Arguments &&...arguments) const {
        Object value;
        if constexpr (std::is_void_v<T>) {
            static_assert(sizeof...(arguments) == 0, "a Promise<void> has no value");
        } else {
            value = make_object<T>(std::forward<Arguments>(arguments)...);
        }
        ferrule_object handle = value.raw();
        return detail::fetch<bool>(ferrule_completer_succeed, raw(), value ? &handle : nullptr);
    }
    bool fail(const Error &error) const {
        return detail::fetch<bool>(ferrule_completer_fail, raw(), error.status(), error.what());
    }
};

template <class T = void>
std::pair<Promise<T>, Completer<T>> make_promise() {
    ferrule_promise promise{};
    auto completer = detail::fetch<ferrule_completer>(ferrule_promise_new, &promise);
    return {Promise<T>(promise, detail::Origin::user), Completer<T>(completer)};
}

}  // namespace ferrule

#endif
