// A channel's handlers, and the set-up that adds them.
#ifndef FERRULE_PIPELINE_HPP
#define FERRULE_PIPELINE_HPP

#include "codec.hpp"
#include "handler.hpp"

namespace ferrule {

/// Where a handler goes, and under which name. Without one it gets its class's, numbered if that is taken.
class Place {
public:
    static Place last() { return {FERRULE_LAST, {}}; }
    static Place first() { return {FERRULE_FIRST, {}}; }
    static Place before(std::string_view anchor) { return {FERRULE_BEFORE, detail::terminated(anchor)}; }
    static Place after(std::string_view anchor) { return {FERRULE_AFTER, detail::terminated(anchor)}; }
    static Place instead_of(std::string_view anchor) {
        return {FERRULE_INSTEAD_OF, detail::terminated(anchor)};
    }

    Place named(std::string_view name) const {
        Place place = *this;
        place.name_ = detail::terminated(name);
        return place;
    }

    /// It points into this object.
    ferrule_place raw() const noexcept {
        return {position_, anchor_ ? anchor_->c_str() : nullptr, name_ ? name_->c_str() : nullptr};
    }

private:
    Place(ferrule_position position, std::optional<std::string> anchor)
        : position_(position), anchor_(std::move(anchor)) {}

    ferrule_position position_;
    std::optional<std::string> anchor_, name_;
};

/// A plain value, like its channel. An edit is checked at the call and takes effect before the next message.
class Pipeline {
public:
    explicit Pipeline(ferrule_pipeline raw) noexcept : raw_(raw) {}
    ferrule_pipeline raw() const noexcept { return raw_; }
    Channel channel() const noexcept { return Channel(raw_.channel); }

    /// Adds at the tail. Each is a codec, a handler, a unique_ptr or shared_ptr to one, or a lambda that
    /// takes `(Context, Message)`. The pipeline keeps its own copy, moved if it can be.
    template <class... Handlers>
    void add(Handlers &&...handlers) const {
        (put(nullptr, std::forward<Handlers>(handlers)), ...);
    }
    template <class Handler>
    void insert(const Place &place, Handler &&handler) const {
        ferrule_place where = place.raw();
        put(&where, std::forward<Handler>(handler));
    }
    /// In the named handler's place, and under the same name.
    template <class Handler>
    void replace(std::string_view name, Handler &&handler) const {
        insert(Place::instead_of(name).named(name), std::forward<Handler>(handler));
    }
    void remove(std::string_view name) const {
        check(ferrule_pipeline_remove(raw_, detail::terminated(name).c_str()));
    }
    /// A line that shows the handlers' order.
    std::string dump() const { return detail::fetch_text(ferrule_pipeline_dump, raw_); }

private:
    template <class Handler>
    void put(const ferrule_place *place, Handler &&handler) const {
        using Stored = std::decay_t<Handler>;
        if constexpr (std::is_base_of_v<detail::BuiltIn, Stored>) {
            check(handler.add_to(raw_, place));
        } else if constexpr (!detail::has_callbacks<Stored> &&
                             std::is_invocable_v<Stored &, Context &, Message &>) {
            put(place, Receiver<Stored>{std::forward<Handler>(handler)});
        } else if constexpr (detail::is_stateless<Stored>) {
            static Stored shared(handler);
            check(ferrule_pipeline_insert(raw_, place, detail::Table<Stored>::get(), &shared));
        } else {
            if constexpr (detail::is_smart_pointer<Stored>) {
                if (!handler) throw Error(FERRULE_ERROR_INVALID_ARGUMENT, "the handler must not be null");
            }
            detail::hand_over(detail::boxed(std::forward<Handler>(handler)), [&](void *state, auto) {
                return ferrule_pipeline_insert(raw_, place, detail::Table<Stored>::get(), state);
            });
        }
    }

    ferrule_pipeline raw_;
};

inline Pipeline Channel::pipeline() const noexcept {
    return Pipeline(ferrule_channel_pipeline(raw_));
}

inline Pipeline Context::pipeline() const noexcept {
    return Pipeline(ferrule_ctx_pipeline(raw_));
}

namespace detail {

template <class Setup>
ferrule_status run_setup(ferrule_pipeline raw, void *setup) noexcept {
    try {
        Pipeline pipeline(raw);
        (*static_cast<Setup *>(setup))(pipeline);
        return FERRULE_OK;
    } catch (...) {
        return ferrule_error_status(caught());
    }
}

}  // namespace detail
}  // namespace ferrule

#endif
