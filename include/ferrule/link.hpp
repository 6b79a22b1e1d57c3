// A client that connects again whenever its connection ends.
#ifndef FERRULE_LINK_HPP
#define FERRULE_LINK_HPP

#include "engine.hpp"
#include "requests.hpp"

namespace ferrule {

class Link;

using LinkOptions = detail::Options<ferrule_link_options, ferrule_link_defaults>;

/// Where a link stands.
struct LinkState {
    /// One of FERRULE_LINK_*.
    ferrule_link_phase phase;
    /// When down: why the channel closed, and the time from then until the next attempt.
    CloseReason reason;
    std::chrono::milliseconds delay;
    /// In `on_state`: the error behind the reason, if it has one.
    std::optional<Error> error;

    explicit LinkState(const ferrule_link_state &raw, const ferrule_error *cause = nullptr)
        : phase(raw.phase), reason{raw.reason}, delay(raw.delay) {
        if (cause) error.emplace(cause);
    }
};

/// They run on the link's loop, one at a time, and are destroyed after the last state. Each may be empty.
struct LinkCallbacks {
    /// Adds each connection's handlers.
    std::function<void(Pipeline)> setup;
    /// Begins the login, which Link::end_login() ends. An exception fails it.
    std::function<void(const Link &, Channel)> login;
    /// Hears each state, in order. Without it, going down is logged as a warning.
    std::function<void(const Link &, const LinkState &)> on_state;
};

/// One handle to a series of connections. The link runs until it is closed or its engine stops, whether or
/// not this is kept. It keeps no message for a later connection.
class Link : public detail::Retained<ferrule_link, ferrule_link_release, ferrule_link_retain> {
public:
    using Retained::Retained;

    /// Starts to connect, on the engine's next loop.
    Link(const Engine &engine, std::string_view address, LinkCallbacks callbacks,
         const LinkOptions &options = {}, const ConnectionOptions &connection = {})
        : Retained(start(engine, address, callbacks, options, connection)) {}

    LinkState state() const {
        return LinkState(detail::fetch<ferrule_link_state>(ferrule_link_get_state, raw()));
    }
    /// The current connection; throws FERRULE_ERROR_NOT_SENT unless the link is ready.
    Channel channel() const { return Channel(detail::fetch<ferrule_channel>(ferrule_link_channel, raw())); }
    /// Kept as soon as the link is ready. It fails if the link closes first.
    Promise<Channel> ready() const {
        return Promise<Channel>(detail::fetch<ferrule_promise>(ferrule_link_ready, raw()));
    }

    /// Returns false, with nothing sent, unless the link is ready.
    [[nodiscard]] bool write(Payload payload) const {
        ferrule_status status = ferrule_link_write(raw(), payload.raw());
        if (status != FERRULE_ERROR_NOT_SENT) check(status);
        return status == FERRULE_OK;
    }
    /// Channel::request() on the current connection. Unless the link is ready, the promise fails as not sent.
    Promise<Reply> request(Payload payload, Duration timeout) const {
        return Promise<Reply>(
            detail::fetch<ferrule_promise>(ferrule_link_request, raw(), payload.raw(), timeout.millis));
    }

    /// Makes the link ready, or with a `failure` closes that connection. False if that login was over
    /// already.
    bool end_login(Channel on, const std::optional<Error> &failure = std::nullopt) const {
        return detail::fetch<bool>(ferrule_link_end_login, raw(), on.raw(),
                                   failure ? failure->status() : FERRULE_OK,
                                   failure ? failure->what() : nullptr);
    }

    /// Stops connecting, and closes the connection. It does not wait.
    void close() const { check(ferrule_link_close(raw())); }
    /// Kept after the last state, when the callbacks have been destroyed.
    Promise<> closed() const { return Promise<>(detail::fetch<ferrule_promise>(ferrule_link_closed, raw())); }

private:
    static ferrule_link start(const Engine &engine, std::string_view address, LinkCallbacks &given,
                              const LinkOptions &options, const ConnectionOptions &connection) {
        ferrule_link link{};
        ferrule_link_callbacks callbacks{sizeof callbacks, &set_up, given.login ? &log_in : nullptr,
                                         given.on_state ? &tell_state : nullptr,
                                         &detail::destroy<LinkCallbacks>};
        detail::hand_over(detail::boxed(std::move(given)), [&](void *user, auto) {
            return ferrule_engine_link(engine.raw(), detail::terminated(address).c_str(), &options,
                                       &connection, &callbacks, user, &link);
        });
        return link;
    }
    static Link retained(ferrule_link lent) {
        return Link(detail::fetch<ferrule_link>(ferrule_link_retain, lent));
    }

    static ferrule_status set_up(ferrule_pipeline pipeline, void *user) noexcept {
        auto &setup = static_cast<LinkCallbacks *>(user)->setup;
        return setup ? detail::status_of([&] { setup(Pipeline(pipeline)); }) : FERRULE_OK;
    }
    static ferrule_status log_in(ferrule_link link, ferrule_channel on, void *user) noexcept {
        return detail::status_of(
            [&] { static_cast<LinkCallbacks *>(user)->login(retained(link), Channel(on)); });
    }
    static void tell_state(ferrule_link link, const ferrule_link_state *state, const ferrule_error *error,
                           void *user) noexcept {
        detail::run_logged("a link's state callback", [&] {
            static_cast<LinkCallbacks *>(user)->on_state(retained(link), LinkState(*state, error));
        });
    }
};

}  // namespace ferrule

#endif
