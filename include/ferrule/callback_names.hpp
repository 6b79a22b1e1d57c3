// Finds out at compile time which callbacks a handler class defines.
#ifndef FERRULE_CALLBACK_NAMES_HPP
#define FERRULE_CALLBACK_NAMES_HPP

#include <type_traits>

namespace ferrule::detail {

template <class, template <class...> class Expression, class... Types>
inline constexpr bool is_valid = false;
template <template <class...> class Expression, class... Types>
inline constexpr bool is_valid<std::void_t<Expression<Types...>>, Expression, Types...> = true;

#define FERRULE_CALLBACK_NAME(Tag, name)                                 \
    struct Tag {                                                         \
        struct Decoy {                                                   \
            int name;                                                    \
        };                                                               \
        template <class Class>                                           \
        using Member = decltype(&Class::name);                           \
        template <class Handler, class... Arguments>                     \
        auto operator()(Handler &handler, Arguments &...arguments) const \
            -> decltype(handler.name(arguments...)) {                    \
            return handler.name(arguments...);                           \
        }                                                                \
    }

FERRULE_CALLBACK_NAME(Decode, decode);
FERRULE_CALLBACK_NAME(OnMessage, on_message);
FERRULE_CALLBACK_NAME(OnWrite, on_write);
FERRULE_CALLBACK_NAME(OnEvent, on_event);
FERRULE_CALLBACK_NAME(OnError, on_error);
FERRULE_CALLBACK_NAME(OnAdded, on_added);
FERRULE_CALLBACK_NAME(OnOpen, on_open);
FERRULE_CALLBACK_NAME(OnReadComplete, on_read_complete);
FERRULE_CALLBACK_NAME(OnWritability, on_writability);
FERRULE_CALLBACK_NAME(OnInputClosed, on_input_closed);
FERRULE_CALLBACK_NAME(OnFlush, on_flush);
FERRULE_CALLBACK_NAME(OnDraining, on_draining);
FERRULE_CALLBACK_NAME(OnClosing, on_closing);
FERRULE_CALLBACK_NAME(OnClosed, on_closed);
FERRULE_CALLBACK_NAME(OnRemoved, on_removed);

#undef FERRULE_CALLBACK_NAME

template <class First, class Second>
struct Both : First, Second {};

/// Beside the decoy the name is ambiguous, even if the handler's member is private or overloaded.
template <class Name, class Handler>
constexpr bool has_member() {
    if constexpr (std::is_final_v<Handler> || !std::is_class_v<Handler>) {
        return is_valid<void, Name::template Member, Handler>;
    } else {
        return !is_valid<void, Name::template Member, Both<Handler, typename Name::Decoy>>;
    }
}

template <class Handler, class... Names>
inline constexpr bool has_any_of = (has_member<Names, Handler>() || ...);

template <class Handler>
inline constexpr bool has_callbacks =
    has_any_of<Handler, Decode, OnMessage, OnWrite, OnEvent, OnError, OnAdded, OnOpen, OnReadComplete,
               OnWritability, OnInputClosed, OnFlush, OnDraining, OnClosing, OnClosed, OnRemoved>;

/// A callback that cannot be called stops the build; skipping it would lose its events unseen.
template <class Name, class Handler, class... Arguments>
constexpr bool defines() {
    constexpr bool is_callable = std::is_invocable_v<Name, Handler &, Arguments &...>;
    static_assert(is_callable || !has_member<Name, Handler>(),
                  "this handler has a callback that is private or has the wrong parameters");
    return is_callable;
}

}  // namespace ferrule::detail

#endif
