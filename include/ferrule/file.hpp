// Parts of files, as something to write.
#ifndef FERRULE_FILE_HPP
#define FERRULE_FILE_HPP

#include <optional>

#include "message.hpp"

namespace ferrule {

/// A range of an open, regular file, which every call that takes a Payload takes. Copies share it.
class FileRegion : public detail::Shared<ferrule_file, ferrule_file_release> {
public:
    using Shared::Shared;

    /// The whole file, at the size that it has now.
    static FileRegion open(std::string_view path) {
        return FileRegion(detail::fetch<ferrule_file>(ferrule_file_open, detail::terminated(path).c_str()));
    }
    /// `descriptor` stays the caller's to close, and its position is neither used nor moved.
    static FileRegion from_descriptor(int descriptor, uint64_t offset = 0, uint64_t length = FERRULE_TO_END) {
        return FileRegion(
            detail::fetch<ferrule_file>(ferrule_file_from_descriptor, descriptor, offset, length));
    }

    /// The file that a message is, for an encoder with `static constexpr bool wants_files = true`.
    static std::optional<FileRegion> of(Message message) {
        if (message.kind() != FERRULE_KIND_OBJECT) return std::nullopt;
        ferrule_file file{};
        if (ferrule_message_file(message.raw(), &file) != FERRULE_OK) return std::nullopt;
        return FileRegion(file);
    }

    FileRegion part(uint64_t offset, uint64_t length = FERRULE_TO_END) const {
        return FileRegion(detail::fetch<ferrule_file>(ferrule_file_part, raw(), offset, length));
    }
    uint64_t size() const { return detail::fetch<uint64_t>(ferrule_file_length, raw()); }

    operator Payload() const noexcept { return Payload(ferrule_payload_file(raw())); }
};

}  // namespace ferrule

#endif
