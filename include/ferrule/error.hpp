// Statuses as exceptions.
#ifndef FERRULE_ERROR_HPP
#define FERRULE_ERROR_HPP

#include <cstring>
#include <stdexcept>
#include <string>

#include "../ferrule.h"

namespace ferrule {

/// A failure, with one of FERRULE_ERROR_*. Thrown from a callback, it keeps that status.
class Error : public std::runtime_error {
public:
    Error(ferrule_status status, const std::string &message) : runtime_error(message), status_(status) {}
    explicit Error(const ferrule_error *error)
        : runtime_error(ferrule_error_message(error)),
          status_(ferrule_error_status(error)),
          errno_(ferrule_error_errno(error)),
          partly_sent_(ferrule_error_partly_sent(error)) {}

    ferrule_status status() const noexcept { return status_; }
    /// The errno of a failed system call, or else 0.
    int system_errno() const noexcept { return errno_; }
    /// For a failed write's promise: whether the kernel had taken some of its bytes.
    bool partly_sent() const noexcept { return partly_sent_; }

private:
    ferrule_status status_;
    int errno_ = 0;
    bool partly_sent_ = false;
};

namespace detail {

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_last_error(ferrule_status status) {
    const ferrule_error *last = ferrule_last_error();
    // A thread that is exiting gets the status alone.
    throw last ? Error(last) : Error(status, ferrule_status_name(status));
}

[[gnu::cold, gnu::noinline]] inline void throw_unless_closing(ferrule_status status) {
    if (status != FERRULE_ERROR_CLOSED && status != FERRULE_ERROR_SLOW_CONSUMER) throw_last_error(status);
}

/// A channel can close at any moment, so losing that race is a result and not an error.
inline bool in_time(ferrule_status status) {
    if (status == FERRULE_OK) return true;
    throw_unless_closing(status);
    return false;
}

}  // namespace detail

/// Throws unless a C call gave FERRULE_OK.
inline void check(ferrule_status status) {
    if (status != FERRULE_OK) detail::throw_last_error(status);
}

}  // namespace ferrule

#endif
