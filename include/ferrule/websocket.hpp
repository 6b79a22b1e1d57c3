// WebSocket, server and client. The manual is docs/websocket.md.
#ifndef FERRULE_WEBSOCKET_HPP
#define FERRULE_WEBSOCKET_HPP

#include <functional>

#include "http.hpp"
#include "tls.hpp"

namespace ferrule::websocket {

/// Limits, keepalive and compression, for either side.
using Options = detail::Options<ferrule_websocket_options, ferrule_websocket_defaults>;

/// A valid request for a WebSocket. Any thread may answer it, once; if the last copy goes first, the client
/// gets a 500. The answers give false if the client has gone, or the handshake has timed out.
class Handshake : public detail::Retained<ferrule_websocket_handshake, ferrule_websocket_handshake_release,
                                          ferrule_websocket_handshake_retain> {
public:
    using Retained::Retained;

    /// With an identity, the channel is authenticated.
    bool accept(const Object &identity = {}) const {
        return detail::in_time(ferrule_websocket_handshake_accept(raw(), identity.raw()));
    }
    /// With a status from 400 to 599.
    bool refuse(int status) const {
        return detail::in_time(ferrule_websocket_handshake_refuse(raw(), status));
    }
    Channel channel() const {
        return Channel(detail::fetch<ferrule_channel>(ferrule_websocket_handshake_channel, raw()));
    }
};

/// The fields mean what those of ferrule_websocket_server_options do.
struct ServerOptions : Options {
    std::optional<std::string> path;
    std::optional<std::vector<std::string>> origins;
    std::vector<std::string> subprotocols;
    /// It runs on several threads at once, and only borrows the request. An exception is logged.
    std::function<void(Handshake, http::Request)> authenticate;
};

template <class Setup>
class Upgrade;

/// Copies share one server. As a handler it is all that a WebSocket port needs.
class Server : public detail::Shared<ferrule_websocket_server, ferrule_websocket_server_release>,
               public detail::BuiltIn {
public:
    explicit Server(const ServerOptions &options = {}) : Shared(make(options)) {}
    explicit Server(std::string_view path) : Server(with_path(path)) {}

    /// A handler to put after an http::Server, which passes on all requests but this server's. At an upgrade,
    /// the HTTP server and all handlers after it are removed, and `setup(Pipeline)` adds the new ones.
    template <class Setup>
    Upgrade<Setup> upgrade(Setup setup) const {
        return {*this, std::move(setup)};
    }

    ferrule_status add_to(ferrule_pipeline pipeline, const ferrule_place *place) const {
        return ferrule_pipeline_add_websocket_server(pipeline, place, raw());
    }

private:
    using Hook = decltype(ServerOptions::authenticate);

    static ServerOptions with_path(std::string_view path) {
        ServerOptions options;
        options.path = path;
        return options;
    }

    static void ask(ferrule_websocket_handshake lent, const ferrule_http_request *request,
                    void *hook) noexcept {
        detail::run_logged("authentication", [&] {
            auto own = detail::fetch<ferrule_websocket_handshake>(ferrule_websocket_handshake_retain, lent);
            (*static_cast<const Hook *>(hook))(Handshake(own), http::Request(request));
        });
    }

    static ferrule_websocket_server make(const ServerOptions &options) {
        std::string path = detail::terminated(options.path.value_or(""));
        std::string origins = options.origins ? detail::with_commas(*options.origins) : "";
        std::string subprotocols = detail::with_commas(options.subprotocols);
        ferrule_websocket_server_options own{};
        own.size = sizeof own;
        own.path = options.path ? path.c_str() : nullptr;
        own.origins = options.origins ? origins.c_str() : nullptr;
        own.subprotocols = subprotocols.c_str();
        own.authenticate = options.authenticate ? &ask : nullptr;
        ferrule_websocket_server server{};
        detail::hand_over(detail::boxed(options.authenticate), [&](void *hook, ferrule_destructor destroy) {
            own.user = hook, own.destroy = destroy;
            return ferrule_websocket_server_new(&own, &options, &server);
        });
        return server;
    }
};

/// See Server::upgrade().
template <class Setup>
class Upgrade : public detail::BuiltIn {
public:
    Upgrade(Server server, Setup setup) : server_(std::move(server)), setup_(std::move(setup)) {}

    ferrule_status add_to(ferrule_pipeline pipeline, const ferrule_place *place) const {
        detail::hand_over(detail::boxed(setup_), [&](void *setup, ferrule_destructor destroy) {
            auto run = &detail::run_setup<Setup>;
            return ferrule_pipeline_add_websocket_upgrade(pipeline, place, server_.raw(), run, setup,
                                                          destroy);
        });
        return FERRULE_OK;
    }

private:
    Server server_;
    Setup setup_;
};

/// The fields mean what those of ferrule_websocket_client_options do.
struct ClientOptions : Options {
    std::vector<std::string> subprotocols;
    http::Pairs headers;
    TlsClient tls;
};

/// Copies share one client. Add it to a channel that connects to address(); for wss:// it brings TLS.
class Client : public detail::Shared<ferrule_websocket_client, ferrule_websocket_client_release>,
               public detail::BuiltIn {
public:
    explicit Client(std::string_view url, const ClientOptions &options = {}) : Shared(make(url, options)) {}

    /// The URL's host and port, as connect() takes them.
    std::string address() const {
        return detail::fetch<Address>(ferrule_websocket_client_address, raw()).text;
    }

    ferrule_status add_to(ferrule_pipeline pipeline, const ferrule_place *place) const {
        return ferrule_pipeline_add_websocket_client(pipeline, place, raw());
    }

private:
    static ferrule_websocket_client make(std::string_view url, const ClientOptions &options) {
        std::string subprotocols = detail::with_commas(options.subprotocols);
        http::Headers headers(options.headers);
        ferrule_websocket_client_options own{sizeof own, subprotocols.c_str(), headers.raw(),
                                             options.tls.raw()};
        return detail::fetch<ferrule_websocket_client>(ferrule_websocket_client_new,
                                                       detail::terminated(url).c_str(), &own, &options);
    }
};

/// What a Close frame says. The code is 1005 if the frame had none, and 1006 if there was no frame.
struct Close {
    uint16_t code;
    std::string reason;
};

/// Like Channel::close(), with a code and a reason of at most 123 bytes for the peer.
inline bool close(Channel channel, uint16_t code = 1000, std::string_view reason = {}) {
    return detail::in_time(ferrule_websocket_close(channel.raw(), code, detail::terminated(reason).c_str()));
}

/// Nothing while the channel is open and the peer has said nothing. Ask no later than in on_closed.
inline std::optional<Close> peer_close(Channel channel) {
    ferrule_websocket_close_frame frame{};
    ferrule_status status = ferrule_websocket_peer_close(channel.raw(), &frame);
    if (status == FERRULE_ERROR_NOT_FOUND) return {};
    check(status);
    return Close{frame.code, {frame.reason, frame.reason_len}};
}

/// Empty if none was agreed.
inline std::string subprotocol(Channel channel) {
    return detail::fetch_text(ferrule_websocket_subprotocol, channel.raw());
}

}  // namespace ferrule::websocket

#endif
