// What callbacks borrow, and what calls write or pass on.
#ifndef FERRULE_MESSAGE_HPP
#define FERRULE_MESSAGE_HPP

#include <iterator>

#include "buffer.hpp"
#include "object.hpp"

namespace ferrule {

/// Bytes, text or an object, borrowed until the callback returns.
class Message {
public:
    explicit Message(const ferrule_message *raw) noexcept : raw_(raw) {}
    const ferrule_message *raw() const noexcept { return raw_; }

    ferrule_kind kind() const noexcept { return ferrule_message_kind(raw_); }
    /// Empty for an object.
    std::string_view bytes() const noexcept { return detail::view(ferrule_message_bytes(raw_)); }
    /// The value if this is an object of exactly that type, and otherwise null.
    template <class T>
    T *get() const {
        return static_cast<T *>(ferrule_message_value(raw_, type_name<T>()));
    }

    Buffer retain() const { return Buffer(detail::fetch<ferrule_buffer>(ferrule_message_retain, raw_)); }
    Object retain_object() const {
        return Object(detail::fetch<ferrule_object>(ferrule_message_retain_object, raw_));
    }

private:
    const ferrule_message *raw_;
};

/// A parameter that borrows a string, a container of bytes, a Message, a Buffer or an Object.
class Payload {
    template <class Container>
    using Element = decltype(*std::data(std::declval<const Container &>()));

public:
    Payload(std::string_view bytes) noexcept
        : raw_(ferrule_payload_bytes(detail::start(bytes), bytes.size())) {}
    template <class Container, std::enable_if_t<sizeof(Element<Container>) == 1, int> = 0>
    Payload(const Container &bytes) noexcept
        : Payload(std::string_view(reinterpret_cast<const char *>(std::data(bytes)), std::size(bytes))) {}
    /// Up to the NUL.
    template <class Text, std::enable_if_t<std::is_pointer_v<Text> && std::is_convertible_v<Text, const char *>, int> = 0>
    Payload(const Text &text) : Payload(std::string_view(text)) {}
    /// A literal, up to the NUL.
    template <std::size_t N>
    Payload(const char (&text)[N]) noexcept
        : Payload(std::string_view(text, N).substr(0, std::string_view(text, N).find('\0'))) {}
    template <std::size_t N>
    Payload(char (&)[N]) : raw_() {
        static_assert(N == 0, "a char array may hold text or bytes: pass a std::string_view with its length");
    }
    Payload(Message message) noexcept : raw_(ferrule_payload_message(message.raw())) {}
    Payload(const Buffer &buffer) noexcept : raw_(ferrule_payload_buffer(buffer.raw())) {}
    Payload(const Object &object) noexcept : raw_(ferrule_payload_object(object.raw())) {}
    explicit Payload(ferrule_payload raw) noexcept : raw_(raw) {}

    ferrule_payload raw() const noexcept { return raw_; }

private:
    ferrule_payload raw_;
};

/// UTF-8 as a payload of the kind FERRULE_KIND_TEXT.
inline Payload text(std::string_view utf8) noexcept {
    return Payload(ferrule_payload_text(detail::start(utf8), utf8.size()));
}

}  // namespace ferrule

#endif
