// The three ways in which a wrapper owns a C handle.
#ifndef FERRULE_HANDLE_HPP
#define FERRULE_HANDLE_HPP

#include <memory>
#include <utility>

#include "error.hpp"

namespace ferrule::detail {

/// Moves, and cannot be copied.
template <class Raw, auto release>
class Unique {
public:
    Unique() = default;
    /// Takes over a new handle.
    explicit Unique(Raw raw) noexcept : raw_(raw) {}
    Unique(Unique &&other) noexcept : raw_(std::exchange(other.raw_, Raw{})) {}
    Unique &operator=(Unique &&other) noexcept {
        Unique previous(std::move(other));
        std::swap(raw_, previous.raw_);
        return *this;
    }
    ~Unique() {
        if (raw_.id) release(raw_);
    }

    Raw raw() const noexcept { return raw_; }
    explicit operator bool() const noexcept { return raw_.id != 0; }

private:
    Raw raw_{};
};

/// Calls a C function whose last parameter receives its result.
template <class Result, class Call, class... Arguments>
Result fetch(Call call, Arguments... arguments) {
    Result result{};
    check(call(arguments..., &result));
    return result;
}

/// The same for a struct whose size follows it.
template <class Result, class Call, class... Arguments>
Result fetch_sized(Call call, Arguments... arguments) {
    Result result{};
    check(call(arguments..., &result, sizeof result));
    return result;
}

/// A copy gets a C handle of its own.
template <class Raw, auto release, auto retain>
class Retained : public Unique<Raw, release> {
    using Base = Unique<Raw, release>;

public:
    Retained() = default;
    explicit Retained(Raw raw) noexcept : Base(raw) {}
    Retained(const Retained &other) : Base(other ? fetch<Raw>(retain, other.raw()) : Raw{}) {}
    Retained(Retained &&) = default;
    Retained &operator=(const Retained &other) { return *this = Retained(other); }
    Retained &operator=(Retained &&) = default;
};

/// Copies share one C handle, for the kinds that C cannot retain.
template <class Raw, auto release>
class Shared {
    using Owner = Unique<Raw, release>;

public:
    Shared() = default;
    explicit Shared(Raw raw) : owner_(std::make_shared<Owner>(Owner(raw))) {}

    Raw raw() const noexcept { return owner_ ? owner_->raw() : Raw{}; }
    explicit operator bool() const noexcept { return owner_ != nullptr; }

private:
    std::shared_ptr<Owner> owner_;
};

}  // namespace ferrule::detail

#endif
