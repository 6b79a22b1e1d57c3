//! The built-in codecs.

use ferrule::Result;
use ferrule::codec::{Delimiter, FixedLength, LengthField, Lines, Text};
use ferrule::codec::{DelimiterOptions, FixedLengthOptions, LengthFieldOptions, LinesOptions, TextOptions};

use crate::boundary::{ferrule_bytes, guard, items};
use crate::mirror::{fill_defaults, mirror, read_options};
use crate::pipeline::{ferrule_pipeline, ferrule_place};
use crate::status::ferrule_status;

/// The layout of a frame with a length field:
///
/// ```text
/// | offset bytes | field: width bytes | field's value + adjustment bytes |
/// |<-- strip -->|<------------------ the message ---------------------->|
/// ```
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_length_field_options {
    pub size: usize,
    /// The longest whole frame to accept, with its header. Default 1 MiB.
    pub max_frame: u64,
    /// How many bytes come before the field. Default 0.
    pub offset: u64,
    /// The field's size, from 1 to 8 bytes. Default 4.
    pub width: u64,
    /// Added to the field's value to give the number of bytes after the field. Default 0.
    pub adjustment: i64,
    /// How many bytes to take off the front. Default FERRULE_AUTO: all up to the field's end.
    pub strip: u64,
    /// Whether the field's least significant byte comes first. Default off.
    pub little_endian: bool,
    /// For writing: the stripped bytes apart from the field, such as a magic number. Default none.
    pub prefix: ferrule_bytes,
    /// Whether to report and skip a frame that is too long, and not close. Default off.
    pub skip_too_long: bool,
    /// Whether to decode what arrives. Default on.
    pub decode: bool,
    /// Whether to encode what is written. Default on.
    pub encode: bool,
}
mirror!(
    ferrule_length_field_options = LengthFieldOptions {
        max_frame,
        offset,
        width,
        adjustment,
        strip,
        little_endian,
        prefix,
        skip_too_long,
        decode,
        encode
    }
);

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_length_field_defaults(
    options: *mut ferrule_length_field_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "length_field", a codec for frames with a length field. NULL means last for `place`, and the
/// defaults for `options`. Everything is copied. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_length_field(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    options: *const ferrule_length_field_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| pipeline.insert(place, LengthField::new(unsafe { read_options(options) }?)?))
}

/// The options of the lines codec.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_lines_options {
    pub size: usize,
    /// The longest line to accept, without its ending. Default 1 MiB.
    pub max_frame: u64,
    /// Whether messages come without their ending. If not, written ones go out as they are. Default on.
    pub strip_delimiter: bool,
    /// Whether written lines end in CRLF, and not in LF. Default off.
    pub crlf: bool,
    /// Whether to report and skip a line that is too long, and not close. Default off.
    pub skip_too_long: bool,
    /// Whether to decode what arrives. Default on.
    pub decode: bool,
    /// Whether to encode what is written. Default on.
    pub encode: bool,
}
mirror!(
    ferrule_lines_options = LinesOptions { max_frame, strip_delimiter, crlf, skip_too_long, decode, encode }
);

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_lines_defaults(
    options: *mut ferrule_lines_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "lines", a codec for lines that end in LF or CRLF. NULL means last for `place`, and the defaults
/// for `options`. Everything is copied. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_lines(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    options: *const ferrule_lines_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| pipeline.insert(place, Lines::new(unsafe { read_options(options) }?)?))
}

/// The options of the delimiter codec.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_delimiter_options {
    pub size: usize,
    /// The longest frame to accept, without its delimiter. Default 1 MiB.
    pub max_frame: u64,
    /// Whether messages come without their delimiter. If not, written ones go out as they are. Default on.
    pub strip_delimiter: bool,
    /// Whether to report and skip a frame that is too long, and not close. Default off.
    pub skip_too_long: bool,
    /// Whether to decode what arrives. Default on.
    pub decode: bool,
    /// Whether to encode what is written. Default on.
    pub encode: bool,
}
mirror!(
    ferrule_delimiter_options =
        DelimiterOptions { max_frame, strip_delimiter, skip_too_long, decode, encode }
);

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_delimiter_defaults(
    options: *mut ferrule_delimiter_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "delimiter", a codec for frames that end in one of `count` delimiters; writing adds the first. NULL
/// means last for `place`, and the defaults for `options`. Everything is copied. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_delimiter(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    delimiters: *const ferrule_bytes,
    count: usize,
    options: *const ferrule_delimiter_options,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes `count` delimiters that outlive the call, and a struct that starts with its size.
        let (delimiters, options): (Result<Vec<_>>, _) = unsafe {
            (
                items("delimiters", delimiters, count)?.iter().map(|it| it.get("a delimiter")).collect(),
                read_options(options)?,
            )
        };
        pipeline.insert(place, Delimiter::new(delimiters?, options)?)
    })
}

/// The options of the fixed length codec.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_fixed_length_options {
    pub size: usize,
    /// Whether to decode what arrives. Default on.
    pub decode: bool,
    /// Whether to encode what is written. Default on.
    pub encode: bool,
}
mirror!(ferrule_fixed_length_options = FixedLengthOptions { decode, encode });

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_fixed_length_defaults(
    options: *mut ferrule_fixed_length_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "fixed_length", a codec for frames of `length` bytes. NULL means last for `place`, and the defaults
/// for `options`. Everything is copied. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_fixed_length(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    length: usize,
    options: *const ferrule_fixed_length_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| pipeline.insert(place, FixedLength::new(length, unsafe { read_options(options) }?)?))
}

/// The options of the text codec.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_text_options {
    pub size: usize,
    /// Whether to decode what arrives. Default on.
    pub decode: bool,
    /// Whether to encode what is written. Default on.
    pub encode: bool,
}
mirror!(ferrule_text_options = TextOptions { decode, encode });

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_text_defaults(
    options: *mut ferrule_text_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "text", a codec for UTF-8 text, which belongs after one that finds the frames. NULL means last for
/// `place`, and the defaults for `options`. Everything is copied. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_text(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    options: *const ferrule_text_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| pipeline.insert(place, Text::new(unsafe { read_options(options) }?)?))
}
