// HTTP/1.1, server and client. The manual is docs/http.md.
#ifndef FERRULE_HTTP_HPP
#define FERRULE_HTTP_HPP

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "pipeline.hpp"

namespace ferrule {
namespace http {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// A parameter that takes `{{"Name", "value"}, ...}` or Pairs.
class Headers {
public:
    Headers() = default;
    Headers(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) { add(pairs); }
    Headers(const Pairs &pairs) { add(pairs); }
    Headers(const Headers &) = delete;
    Headers &operator=(const Headers &) = delete;

    /// It points into this object.
    const char *const *raw() const noexcept { return list_; }

private:
    template <class List>
    void add(const List &pairs) {
        size_t size = 0, count = 2 * pairs.size() + 1;
        for (auto &[name, value] : pairs) size += name.size() + value.size() + 2;
        char *text = size <= sizeof text_ ? text_ : (more_text_ = std::make_unique<char[]>(size)).get();
        if (count > std::size(few_)) list_ = (many_ = std::make_unique<const char *[]>(count)).get();
        const char **next = list_;
        for (auto &[name, value] : pairs) {
            for (std::string_view part : {std::string_view(name), std::string_view(value)}) {
                *next++ = text;
                // C would cut the text at a NUL; it refuses a CR.
                text = std::replace_copy(part.begin(), part.end(), text, '\0', '\r');
                *text++ = '\0';
            }
        }
        *next = nullptr;
    }

    // The usual few need no allocation.
    char text_[256];
    const char *few_[9] = {};
    std::unique_ptr<char[]> more_text_;
    std::unique_ptr<const char *[]> many_;
    const char **list_ = few_;
};

/// A status, as `200` or with a text of your own as `{200, "Fine"}`.
struct Status {
    Status(int number) : code(number) {}
    Status(int number, std::string_view text) : code(number), reason(detail::terminated(text)) {}
    const char *raw_reason() const noexcept { return reason ? reason->c_str() : nullptr; }

    int code;
    std::optional<std::string> reason;
};

}  // namespace http

namespace detail {

inline std::optional<std::string_view> if_found(ferrule_bytes bytes) noexcept {
    return bytes.data ? std::optional(view(bytes)) : std::nullopt;
}

template <class Visit, class Owner>
http::Pairs collect_pairs(Visit visit, Owner owner) {
    auto convert = +[](ferrule_bytes name, ferrule_bytes value) {
        return http::Pairs::value_type(view(name), view(value));
    };
    return gather(convert, visit, owner);
}

}  // namespace detail

namespace http {

/// Passes on each request, and itself answers those that are malformed or past a limit.
using Server = detail::Codec<ferrule_http_server_options, ferrule_http_server_defaults,
                             ferrule_pipeline_add_http_server>;

/// Any thread may answer it, once. Calls that return bool give false when the channel is closing.
class Request {
public:
    /// Borrows from the callback. It is false if the message is no request.
    explicit Request(Message message) noexcept : raw_(ferrule_message_http_request(message.raw())) {}
    explicit Request(const ferrule_http_request *raw) noexcept : raw_(raw) {}
    /// Keeps the request, to answer it later. If the last copy goes first, the peer gets a 500.
    static Request retain(Message message) {
        Request request(message);
        if (request) request.owner_ = message.retain_object();
        return request;
    }

    const ferrule_http_request *raw() const noexcept { return raw_; }
    explicit operator bool() const noexcept { return raw_ != nullptr; }

    std::string_view method() const noexcept { return detail::view(ferrule_http_request_method(raw_)); }
    /// Percent-decoded. It has no NUL and no ".." segment.
    std::string_view path() const noexcept { return detail::view(ferrule_http_request_path(raw_)); }
    /// The path and the query as they were sent.
    std::string_view target() const noexcept { return detail::view(ferrule_http_request_target(raw_)); }
    std::string_view host() const noexcept { return detail::view(ferrule_http_request_host(raw_)); }
    std::string_view body() const noexcept { return detail::view(ferrule_http_request_body(raw_)); }
    /// The first with this name, in any case.
    std::optional<std::string_view> header(std::string_view name) const {
        return detail::if_found(ferrule_http_request_header(raw_, detail::terminated(name).c_str()));
    }
    Pairs headers() const { return detail::collect_pairs(ferrule_http_request_visit_headers, raw_); }
    std::optional<std::string_view> cookie(std::string_view name) const {
        return detail::if_found(ferrule_http_request_cookie(raw_, detail::terminated(name).c_str()));
    }
    /// The decoded names and values, in order.
    Pairs query() const { return detail::collect_pairs(ferrule_http_request_visit_query, raw_); }
    std::optional<std::string> query(std::string_view name) const {
        for (auto &[key, value] : query())
            if (key == name) return std::move(value);
        return std::nullopt;
    }
    bool is_upgrade() const noexcept { return ferrule_http_request_is_upgrade(raw_); }
    bool is_answered() const noexcept { return ferrule_http_is_answered(raw_); }
    Channel channel() const noexcept { return Channel(ferrule_http_request_channel(raw_)); }

    /// Answers with a whole body: bytes, text or a file.
    bool respond(const Status &status, Payload body = "", const Headers &headers = {}) const {
        return respond(Context(nullptr), status, body, headers);
    }
    /// The same from a running callback, which is quicker.
    bool respond(Context ctx, const Status &status, Payload body = "", const Headers &headers = {}) const {
        return detail::in_time(
            ferrule_http_respond(ctx.raw(), raw_, status.code, status.raw_reason(), headers.raw(),
                                 body.raw()));
    }

    /// Answers with a body that follows in pieces. It is chunked unless it has a Content-Length.
    bool start(const Status &status, const Headers &headers = {}) const {
        return detail::in_time(ferrule_http_start(raw_, status.code, status.raw_reason(), headers.raw()));
    }
    bool write(Payload piece) const { return detail::in_time(ferrule_http_write(raw_, piece.raw())); }
    /// Waits until the request is writable, and then writes. Not on a loop's thread.
    void send(Payload piece, Duration timeout = forever) const {
        check(ferrule_http_send(raw_, piece.raw(), timeout.millis));
    }
    /// Whether all earlier responses have been written, and the channel is writable.
    bool is_writable() const noexcept { return ferrule_http_is_writable(raw_); }
    Promise<> writable() const {
        return Promise<>(detail::fetch<ferrule_promise>(ferrule_http_writable, raw_));
    }
    bool finish() const { return detail::in_time(ferrule_http_finish(raw_)); }

    /// Answers an upgrade with a 101, calls `setup(Pipeline)` to add handlers, and removes the server.
    template <class Setup>
    bool switch_protocols(const Headers &headers, Setup setup) const {
        return detail::in_time(
            ferrule_http_switch_protocols(raw_, headers.raw(), detail::run_setup<Setup>, &setup));
    }

private:
    const ferrule_http_request *raw_;
    Object owner_;
};

/// Whether the message is the one that follows the last piece of a streamed body.
inline bool is_body_end(Message message) noexcept {
    return ferrule_message_is_http_body_end(message.raw());
}

/// What a client writes to end a request from start_call().
inline Payload body_end() noexcept {
    return Payload(ferrule_payload_http_body_end());
}

/// Sends what call() is given over its connection.
struct Client : detail::Options<ferrule_http_client_options, ferrule_http_client_defaults>, detail::BuiltIn {
    explicit Client(std::string_view host_header) : host(host_header) {}

    ferrule_status add_to(ferrule_pipeline pipeline, const ferrule_place *place) const {
        return ferrule_pipeline_add_http_client(pipeline, place, detail::terminated(host).c_str(), this);
    }

    std::string host;
};

/// A copy of what a call was answered with.
struct Response {
    explicit Response(const ferrule_http_response *raw)
        : status(ferrule_http_response_status(raw)),
          reason(detail::view(ferrule_http_response_reason(raw))),
          headers(detail::collect_pairs(ferrule_http_response_visit_headers, raw)),
          body(detail::view(ferrule_http_response_body(raw))) {}

    /// The first with this name, in any case.
    std::optional<std::string_view> header(std::string_view name) const {
        auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter; };
        auto same = [&](char left, char right) { return lower(left) == lower(right); };
        for (auto &[key, value] : headers)
            if (std::equal(key.begin(), key.end(), name.begin(), name.end(), same)) return value;
        return std::nullopt;
    }

    int status;
    std::string reason;
    Pairs headers;
    std::string body;
};

}  // namespace http

template <>
inline http::Response detail::value_of<http::Response>(const ferrule_outcome &outcome) {
    return http::Response(static_cast<const ferrule_http_response *>(outcome.value));
}

namespace http {

/// Sends a request through the channel's Client. `target` is the percent-encoded path with any query.
inline Promise<Response> call(Channel channel, std::string_view method, std::string_view target,
                              Payload body = "", const Headers &headers = {}) {
    return Promise<Response>(
        detail::fetch<ferrule_promise>(ferrule_http_call, channel.raw(), detail::terminated(method).c_str(),
                                       detail::terminated(target).c_str(), headers.raw(), body.raw()));
}

/// Like call(), for a body that is then written to the channel in pieces, and ended with body_end().
inline Promise<Response> start_call(Channel channel, std::string_view method, std::string_view target,
                                    const Headers &headers = {}) {
    return Promise<Response>(detail::fetch<ferrule_promise>(
        ferrule_http_start_call, channel.raw(), detail::terminated(method).c_str(),
        detail::terminated(target).c_str(), headers.raw()));
}

}  // namespace http
}  // namespace ferrule

#endif
