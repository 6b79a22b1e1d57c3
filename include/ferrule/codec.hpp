// The built-in codecs. Each is its C options, with the defaults filled in.
#ifndef FERRULE_CODEC_HPP
#define FERRULE_CODEC_HPP

#include <vector>

#include "options.hpp"
#include "text.hpp"

namespace ferrule {
namespace detail {

struct BuiltIn {};

template <class Raw, auto defaults, auto add>
struct Codec : Options<Raw, defaults>, BuiltIn {
    ferrule_status add_to(ferrule_pipeline pipeline, const ferrule_place *place) const {
        return add(pipeline, place, this);
    }
};

}  // namespace detail

namespace codec {

/// By default a 4-byte big-endian length, which is taken off each frame and put on each reply.
using LengthField = detail::Codec<ferrule_length_field_options, ferrule_length_field_defaults,
                                  ferrule_pipeline_add_length_field>;
using Lines = detail::Codec<ferrule_lines_options, ferrule_lines_defaults, ferrule_pipeline_add_lines>;
using Text = detail::Codec<ferrule_text_options, ferrule_text_defaults, ferrule_pipeline_add_text>;

struct FixedLength : detail::Options<ferrule_fixed_length_options, ferrule_fixed_length_defaults>,
                     detail::BuiltIn {
    explicit FixedLength(size_t frame_length) : length(frame_length) {}

    ferrule_status add_to(ferrule_pipeline pipeline, const ferrule_place *place) const {
        return ferrule_pipeline_add_fixed_length(pipeline, place, length, this);
    }

    size_t length;
};

/// Frames end in any of the delimiters; writing adds the first.
struct Delimiter : detail::Options<ferrule_delimiter_options, ferrule_delimiter_defaults>, detail::BuiltIn {
    explicit Delimiter(std::initializer_list<std::string_view> any_of)
        : delimiters(any_of.begin(), any_of.end()) {}

    ferrule_status add_to(ferrule_pipeline pipeline, const ferrule_place *place) const {
        std::vector<ferrule_bytes> views;
        for (auto &it : delimiters)
            views.push_back({reinterpret_cast<const uint8_t *>(it.data()), it.size()});
        return ferrule_pipeline_add_delimiter(pipeline, place, views.data(), views.size(), this);
    }

    std::vector<std::string> delimiters;
};

}  // namespace codec
}  // namespace ferrule

#endif
