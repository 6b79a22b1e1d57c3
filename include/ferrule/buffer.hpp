// Pooled bytes.
#ifndef FERRULE_BUFFER_HPP
#define FERRULE_BUFFER_HPP

#include <type_traits>

#include "handle.hpp"
#include "text.hpp"

namespace ferrule {

/// One reference to pooled bytes. A copy shares them and has indexes of its own; a write into shared bytes
/// copies them first.
class Buffer : public detail::Retained<ferrule_buffer, ferrule_buffer_release, ferrule_buffer_retain> {
public:
    using Retained::Retained;

    static Buffer with_capacity(size_t capacity, uint64_t max_capacity = FERRULE_UNLIMITED) {
        return made_by(ferrule_buffer_new, capacity, max_capacity);
    }
    static Buffer from(std::string_view bytes) {
        return made_by(ferrule_buffer_from_bytes, detail::start(bytes), bytes.size());
    }

    /// The readable bytes, until this handle is changed or destroyed.
    std::string_view bytes() const {
        return detail::view(detail::fetch<ferrule_bytes>(ferrule_buffer_bytes, raw()));
    }
    ferrule_buffer_info info() const {
        return detail::fetch_sized<ferrule_buffer_info>(ferrule_buffer_get_info, raw());
    }
    size_t size() const { return info().len; }

    Buffer slice(size_t offset, size_t len) const {
        return made_by(ferrule_buffer_slice, raw(), offset, len);
    }
    Buffer read_slice(size_t len) { return made_by(ferrule_buffer_read_slice, raw(), len); }
    void skip(size_t len) { check(ferrule_buffer_skip(raw(), len)); }
    void clear() { check(ferrule_buffer_clear(raw())); }

    /// Appends a copy. The bytes must not be this buffer's own.
    void write(std::string_view bytes) {
        check(ferrule_buffer_write(raw(), detail::start(bytes), bytes.size()));
    }
    /// Appends by reference.
    void push(const Buffer &other) { check(ferrule_buffer_push(raw(), other.raw())); }

    template <class Integer>
    void write_integer(Integer value, ferrule_byte_order order = FERRULE_BIG_ENDIAN) {
        auto bits = static_cast<std::make_unsigned_t<Integer>>(value);
        check(ferrule_buffer_write_uint(raw(), sizeof value, order, bits));
    }
    template <class Integer>
    Integer read_integer(ferrule_byte_order order = FERRULE_BIG_ENDIAN) {
        size_t width = sizeof(std::make_unsigned_t<Integer>);
        return static_cast<Integer>(detail::fetch<uint64_t>(ferrule_buffer_read_uint, raw(), width, order));
    }

private:
    template <class Call, class... Arguments>
    static Buffer made_by(Call call, Arguments... arguments) {
        return Buffer(detail::fetch<ferrule_buffer>(call, arguments...));
    }
};

}  // namespace ferrule

#endif
