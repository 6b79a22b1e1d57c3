// Hands C++ values to C, and stops exceptions on their way back.
#ifndef FERRULE_CALLBACK_HPP
#define FERRULE_CALLBACK_HPP

#include <memory>
#include <type_traits>

#include "error.hpp"

namespace ferrule::detail {

inline bool is_same_error(const Error &error, const ferrule_error *raw) noexcept {
    return raw && error.status() == ferrule_error_status(raw) &&
           std::strcmp(error.what(), ferrule_error_message(raw)) == 0;
}

/// C takes only UTF-8, and an exception may quote any bytes. Its status and its ASCII are worth keeping.
inline void set_last_error(ferrule_status status, const char *message) noexcept {
    ferrule_set_last_error(status, message);
    if (std::strcmp(ferrule_last_error_message(), message) == 0) return;
    char ascii[1024] = {};
    for (size_t at = 0; message[at] && at < sizeof ascii - 1; at++)
        ascii[at] = static_cast<unsigned char>(message[at]) < 128 ? message[at] : '?';
    ferrule_set_last_error(status, ascii);
}

/// In a catch block: the exception as a C error. One that came from C goes back as it was, with its errno.
[[gnu::cold, gnu::noinline]] inline const ferrule_error *caught(
    const ferrule_error *given = nullptr) noexcept {
    try {
        throw;
    } catch (const Error &error) {
        if (is_same_error(error, given)) return given;
        if (!is_same_error(error, ferrule_last_error())) set_last_error(error.status(), error.what());
    } catch (const std::exception &error) {
        set_last_error(FERRULE_ERROR_HANDLER, error.what());
    } catch (...) {
        ferrule_set_last_error(FERRULE_ERROR_HANDLER, "an exception that is no std::exception was thrown");
    }
    return ferrule_last_error();
}

/// Runs `code`, and turns an exception into the status of a C callback.
template <class Code>
ferrule_status status_of(Code code) noexcept {
    try {
        code();
        return FERRULE_OK;
    } catch (...) {
        return ferrule_error_status(caught());
    }
}

/// Runs code that has no caller to fail to.
template <class Code>
void run_logged(const char *what, Code code) noexcept {
    try {
        code();
    } catch (...) {
        const char *message = ferrule_error_message(caught());
        try {
            ferrule_log_write(FERRULE_LOG_ERROR, (std::string(what) + " failed: " + message).c_str());
        } catch (const std::bad_alloc &) {
            ferrule_log_write(FERRULE_LOG_ERROR, message);
        }
    }
}

template <class T>
void destroy(void *value) noexcept {
    run_logged("a destructor", [value] { delete static_cast<T *>(value); });
}

/// Gives `call` a pointer and its destructor. The value is C's only if the call succeeds.
template <class T, class Call>
void hand_over(std::unique_ptr<T> value, Call call) {
    check(call(static_cast<void *>(value.get()), &destroy<T>));
    static_cast<void>(value.release());
}

template <class T>
std::unique_ptr<std::decay_t<T>> boxed(T &&value) {
    return std::make_unique<std::decay_t<T>>(std::forward<T>(value));
}

}  // namespace ferrule::detail

#endif
