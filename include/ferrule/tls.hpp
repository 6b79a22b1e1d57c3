// TLS: servers and clients, which go into a pipeline like codecs, and what a handshake has agreed.
#ifndef FERRULE_TLS_HPP
#define FERRULE_TLS_HPP

#include <deque>
#include <vector>

#include "pipeline.hpp"

namespace ferrule {

/// Each is a file's path, or PEM text if it has "-----BEGIN " in it. Without a key, `chain` holds that too.
struct TlsCertificate {
    std::string chain;
    std::optional<std::string> key = {};
};

namespace detail {

/// Keeps the strings that a C struct points to.
class TlsStrings {
public:
    const char *keep(const std::optional<std::string> &text) {
        return text ? kept_.emplace_back(terminated(*text)).c_str() : nullptr;
    }
    ferrule_tls_certificate keep(const TlsCertificate &it) { return {keep(it.chain), keep(it.key)}; }

private:
    std::deque<std::string> kept_;
};

/// The options that are no strings, with their defaults.
template <class Raw, auto defaults>
struct TlsOptions {
    /// Best first.
    std::vector<std::string> alpn;
    ferrule_tls_version min_version = fresh().min_version;
    ferrule_tls_version max_version = fresh().max_version;
    bool resumption = fresh().resumption;
    ferrule_millis handshake_timeout = fresh().handshake_timeout;

protected:
    static Raw fresh() { return fetch_sized<Raw>(defaults); }

    Raw common(TlsStrings &strings) const {
        Raw raw = fresh();
        raw.alpn = strings.keep(with_commas(alpn));
        raw.min_version = min_version, raw.max_version = max_version;
        raw.resumption = resumption, raw.handshake_timeout = handshake_timeout;
        return raw;
    }
};

}  // namespace detail

/// The fields mean what those of ferrule_tls_server_options do.
struct TlsServerOptions : detail::TlsOptions<ferrule_tls_server_options, ferrule_tls_server_defaults> {
    std::vector<TlsCertificate> certificates;
    std::optional<std::string> client_ca;
    bool allow_anonymous = fresh().allow_anonymous;

    /// Calls `use` with a pointer to the C form.
    template <class Use>
    auto with_raw(Use use) const {
        detail::TlsStrings strings;
        std::vector<ferrule_tls_certificate> all;
        for (auto &it : certificates) all.push_back(strings.keep(it));
        ferrule_tls_server_options raw = common(strings);
        raw.certificates = all.data(), raw.certificate_count = all.size();
        raw.client_ca = strings.keep(client_ca), raw.allow_anonymous = allow_anonymous;
        return use(&raw);
    }
};

/// The fields mean what those of ferrule_tls_client_options do.
struct TlsClientOptions : detail::TlsOptions<ferrule_tls_client_options, ferrule_tls_client_defaults> {
    std::optional<std::string> ca, server_name;
    std::optional<TlsCertificate> certificate;
    bool verify = fresh().verify;

    /// Calls `use` with a pointer to the C form.
    template <class Use>
    auto with_raw(Use use) const {
        detail::TlsStrings strings;
        ferrule_tls_client_options raw = common(strings);
        raw.ca = strings.keep(ca), raw.server_name = strings.keep(server_name), raw.verify = verify;
        if (certificate) raw.certificate = strings.keep(*certificate);
        return use(&raw);
    }
};

/// Copies share one server. Add it ahead of the codecs.
class TlsServer : public detail::Shared<ferrule_tls_server, ferrule_tls_server_release>,
                  public detail::BuiltIn {
public:
    explicit TlsServer(const TlsServerOptions &options)
        : Shared(options.with_raw(
              [](auto *raw) { return detail::fetch<ferrule_tls_server>(ferrule_tls_server_new, raw); })) {}
    explicit TlsServer(std::string chain, std::optional<std::string> key = {})
        : TlsServer(with_one({std::move(chain), std::move(key)})) {}

    /// Reads the files again, for new connections. If it throws, nothing has changed.
    void reload() const { check(ferrule_tls_server_reload(raw(), nullptr)); }
    void reload(const TlsServerOptions &options) const {
        options.with_raw([&](auto *given) { check(ferrule_tls_server_reload(raw(), given)); });
    }

    ferrule_status add_to(ferrule_pipeline pipeline, const ferrule_place *place) const {
        return ferrule_pipeline_add_tls_server(pipeline, place, raw());
    }

private:
    static TlsServerOptions with_one(TlsCertificate certificate) {
        TlsServerOptions options;
        options.certificates.push_back(std::move(certificate));
        return options;
    }
};

/// Copies share one client and its sessions. Add it ahead of the codecs.
class TlsClient : public detail::Shared<ferrule_tls_client, ferrule_tls_client_release>,
                  public detail::BuiltIn {
public:
    /// The process's own, with the default options.
    TlsClient() = default;
    explicit TlsClient(const TlsClientOptions &options)
        : Shared(options.with_raw(
              [](auto *raw) { return detail::fetch<ferrule_tls_client>(ferrule_tls_client_new, raw); })) {}

    /// The same client, for a server that must have this DNS name or IP address.
    TlsClient with_server_name(std::string_view name) const {
        return TlsClient(detail::fetch<ferrule_tls_client>(ferrule_tls_client_with_server_name, raw(),
                                                           detail::terminated(name).c_str()));
    }

    ferrule_status add_to(ferrule_pipeline pipeline, const ferrule_place *place) const {
        return ferrule_pipeline_add_tls_client(pipeline, place, raw(), nullptr);
    }

private:
    explicit TlsClient(ferrule_tls_client handle) : Shared(handle) {}
};

/// A copy of the outcome of a channel's handshake. What the peer's certificate lacks is empty.
struct TlsInfo : ferrule_tls_info {
    std::string peer_subject, peer_common_name;
    /// Each starts with "DNS:", "IP:", "URI:" or "email:".
    std::vector<std::string> peer_names;
    /// In DER, the peer's own first.
    std::vector<Buffer> peer_chain;

    /// Nothing until the channel has finished a TLS handshake.
    static std::optional<TlsInfo> of(Channel channel) {
        TlsInfo info{};
        ferrule_status status = ferrule_channel_tls_info(channel.raw(), &info, sizeof(ferrule_tls_info));
        if (status == FERRULE_ERROR_NOT_FOUND) return {};
        check(status);
        if (info.peer_certificates) info.read_peer(channel.raw());
        return info;
    }

    /// Whether a user event says that TLS, added to an open channel, has finished its handshake.
    static bool is_event(const Message &event) noexcept { return ferrule_message_is_tls_info(event.raw()); }

private:
    template <class Call>
    static std::string text_or_empty(Call call, ferrule_channel channel) {
        char probe;
        bool is_missing = call(channel, &probe, 1, nullptr) == FERRULE_ERROR_NOT_FOUND;
        return is_missing ? "" : detail::fetch_text(call, channel);
    }

    void read_peer(ferrule_channel channel) {
        peer_subject = text_or_empty(ferrule_channel_tls_peer_subject, channel);
        peer_common_name = text_or_empty(ferrule_channel_tls_peer_common_name, channel);
        peer_names = detail::gather(detail::to_name, ferrule_channel_tls_peer_names, channel);
        for (size_t index = 0; index < peer_certificates; index++)
            peer_chain.emplace_back(
                detail::fetch<ferrule_buffer>(ferrule_channel_tls_peer_certificate, channel, index));
    }
};

}  // namespace ferrule

#endif
