// Makes the C table of a handler class, and handlers of lambdas.
#ifndef FERRULE_HANDLER_HPP
#define FERRULE_HANDLER_HPP

#include "callback_names.hpp"
#include "context.hpp"

namespace ferrule {

/// What on_closed gets: the reason, and the error behind it if there is one.
struct Closed : CloseReason {
    std::optional<Error> error;
};

/// A handler of one lambda: `(Context, Message)`. Pipeline::add makes one of a bare lambda.
template <class Callback>
struct Receiver {
    Callback callback;
    void on_message(Context ctx, Message message) { callback(ctx, message); }
};
template <class Callback>
Receiver(Callback) -> Receiver<Callback>;

/// A decoder of one lambda: `(Context, std::string_view input) -> size_t`.
template <class Callback>
struct Decoder {
    Callback callback;
    size_t decode(Context ctx, std::string_view input) { return callback(ctx, input); }
};
template <class Callback>
Decoder(Callback) -> Decoder<Callback>;

/// An encoder of one lambda: `(Context, Message)`.
template <class Callback>
struct Encoder {
    Callback callback;
    void on_write(Context ctx, Message message) { callback(ctx, message); }
};
template <class Callback>
Encoder(Callback) -> Encoder<Callback>;

namespace detail {

template <class Pointer>
using Pointee = typename Pointer::element_type;

template <class Stored>
inline constexpr bool is_smart_pointer = is_valid<void, Pointee, Stored>;

template <class Stored>
auto &target(Stored &stored) noexcept {
    if constexpr (is_smart_pointer<Stored>) {
        return *stored;
    } else {
        return stored;
    }
}

/// One object of such a type serves every connection, which then pays for no allocation.
template <class Stored>
inline constexpr bool is_stateless =
    std::is_empty_v<Stored> && std::is_trivially_copy_constructible_v<Stored> &&
    std::is_trivially_destructible_v<Stored>;
template <class Callback>
inline constexpr bool is_stateless<Receiver<Callback>> = is_stateless<Callback>;

template <class Handler>
using WantsFiles = std::enable_if_t<Handler::wants_files>;

/// `Stored` is a handler, or a smart pointer to one.
template <class Stored>
class Table {
    using Handler = std::remove_reference_t<decltype(target(std::declval<Stored &>()))>;

public:
    static const ferrule_handler *get() {
        static_assert(std::is_final_v<Handler> || has_callbacks<Handler>,
                      "this is no handler: it has no callback, such as on_message");
        static const ferrule_handler table = wire();
        return &table;
    }

private:
    static Handler &self(void *state) noexcept { return target(*static_cast<Stored *>(state)); }

    /// Converts each of the C callback's arguments, which are of the types `Raw`, to those of `Given`.
    template <class Name, class... Given>
    struct Callback {
        static constexpr bool is_defined = defines<Name, Handler, Context, Given...>();

        template <class... Raw>
        static void run(ferrule_ctx *raw, Raw... arguments, void *state) noexcept {
            auto call = [state](Context &ctx, Given... given) { Name()(self(state), ctx, given...); };
            run_in_pipeline(raw, [&](Context &ctx) { call(ctx, Given(arguments)...); });
        }
    };

    template <class Name>
    static constexpr ferrule_ctx_fn plain() {
        if constexpr (Callback<Name>::is_defined) return &Callback<Name>::template run<>;
        return nullptr;
    }

    template <class Name>
    static constexpr ferrule_message_fn with_message() {
        using Wired = Callback<Name, Message>;
        if constexpr (Wired::is_defined) return &Wired::template run<const ferrule_message *>;
        return nullptr;
    }

    static size_t decode(ferrule_ctx *raw, ferrule_bytes input, void *state) noexcept {
        size_t used = 0;
        std::string_view bytes = view(input);
        run_in_pipeline(raw, [&](Context &ctx) { used = self(state).decode(ctx, bytes); });
        return used;
    }

    static void on_error(ferrule_ctx *raw, const ferrule_error *given, void *state) noexcept {
        auto call = [&](Context &ctx) {
            const Error error(given);
            self(state).on_error(ctx, error);
        };
        run_in_pipeline(raw, call, given);
    }

    static void on_closed(ferrule_ctx *raw, ferrule_close_reason given, const ferrule_error *cause,
                          void *state) noexcept {
        run_in_pipeline(raw, [&](Context &ctx) {
            const Closed event{{given}, cause ? std::optional(Error(cause)) : std::nullopt};
            self(state).on_closed(ctx, event);
        });
    }

    static ferrule_handler wire() {
        ferrule_handler table{};
        table.size = sizeof table;
        table.name = name();
        if constexpr (!is_stateless<Stored>) table.destroy = &destroy<Stored>;
        if constexpr (defines<Decode, Handler, Context, std::string_view>()) table.decode = &decode;
        if constexpr (defines<OnError, Handler, Context, const Error>()) table.on_error = &on_error;
        if constexpr (defines<OnClosed, Handler, Context, const Closed>()) table.on_closed = &on_closed;
        using Writability = Callback<OnWritability, bool>;
        if constexpr (Writability::is_defined) table.on_writability = &Writability::template run<bool>;
        if constexpr (is_valid<void, WantsFiles, Handler>) table.flags = FERRULE_HANDLER_WANTS_FILES;
        table.on_message = with_message<OnMessage>();
        table.on_write = with_message<OnWrite>();
        table.on_event = with_message<OnEvent>();
        table.on_added = plain<OnAdded>();
        table.on_open = plain<OnOpen>();
        table.on_read_complete = plain<OnReadComplete>();
        table.on_input_closed = plain<OnInputClosed>();
        table.on_flush = plain<OnFlush>();
        table.on_draining = plain<OnDraining>();
        table.on_closing = plain<OnClosing>();
        table.on_removed = plain<OnRemoved>();
        return table;
    }

    /// The class's own name, without namespaces and template arguments.
    static const char *name() {
        std::string_view whole = spelling<std::remove_const_t<Handler>>();
        whole = whole.substr(0, whole.find('<'));
        whole.remove_prefix(whole.rfind(':') + 1);
        // An array has no destructor, and a loop may still run while statics are destroyed.
        static char text[spelling<Handler>().size() + 1];
        return whole.copy(text, whole.size()) ? text : nullptr;
    }
};

}  // namespace detail
}  // namespace ferrule

#endif
