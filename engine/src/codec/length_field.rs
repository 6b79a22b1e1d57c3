//! Frames that declare their length.

use std::borrow::Cow;
use std::sync::Arc;

use super::{DEFAULT_MAX_FRAME, directions, too_long, unencodable};
use crate::options::{LARGEST_SIZE, Options, invalid, options};
use crate::{Context, Error, ErrorKind, Handler, Interests, Message, Result};

options! {
    /// The layout of a frame with a length field:
    ///
    /// ```text
    /// | offset bytes | field: width bytes | field's value + adjustment bytes |
    /// |<-- strip -->|<------------------ the message ---------------------->|
    /// ```
    pub struct LengthFieldOptions {
        /// The longest whole frame to accept, with its header. Default 1 MiB.
        max_frame: usize = DEFAULT_MAX_FRAME, in 1..=LARGEST_SIZE;
        /// How many bytes come before the field. Default 0.
        offset: usize = 0, in 0..=u32::MAX as usize;
        /// The field's size in bytes. It is unsigned, except that 8 bytes are signed. Default 4.
        width: usize = 4, in 1..=8;
        /// Added to the field's value to give the number of bytes after the field. Default 0.
        adjustment: i64 = 0, in -(1 << 40)..=1 << 40;
        /// How many bytes to take off the front. By default all up to the field's end.
        strip: Option<usize> = None, in 0..=u32::MAX as usize;
        /// Whether the field's least significant byte comes first. Default off.
        little_endian: bool = false;
        /// For writing: the stripped bytes apart from the field, such as a magic number.
        prefix: Vec<u8> = Vec::new();
        /// Whether to report and skip a frame that is too long, and not close. Default off.
        skip_too_long: bool = false;
        /// Whether to decode what arrives. Default on.
        decode: bool = true;
        /// Whether to encode what is written. Default on.
        encode: bool = true;
    }
}

/// Frames with a length field. Writing puts the stripped bytes back and fills in the field.
///
/// Clones share their configuration, so make one and clone it for each connection.
#[derive(Clone, Debug)]
pub struct LengthField {
    format: Arc<Format>,
    /// How much of a frame that is too long is still to come.
    skipping: u64,
}

#[derive(Debug)]
struct Format {
    options: LengthFieldOptions,
    interests: Interests,
    /// `offset + width`.
    header: usize,
    strip: usize,
    /// The stripped bytes with a gap for the field; `None` if they are not known.
    stripped: Option<Vec<u8>>,
}

impl LengthField {
    /// Checks the options.
    pub fn new(options: LengthFieldOptions) -> Result<Self> {
        options.validate()?;
        let interests = directions(Interests::DECODE, options.decode, options.encode)?;
        let (max, header) = (options.max_frame, options.offset + options.width);
        let strip = options.strip.unwrap_or(header);
        if header.max(strip) > max {
            return Err(invalid(format!(
                "option max_frame must be at least the header's {} bytes, not {max}",
                header.max(strip)
            )));
        }
        let field = options.offset.min(strip)..header.min(strip);
        let (given, wanted) = (options.prefix.len(), strip - field.len());
        if given > 0 && given != wanted {
            return Err(invalid(format!(
                "option prefix must have the {wanted} stripped bytes around the field, not {given}"
            )));
        }
        let stripped = (given == wanted).then(|| {
            let (before, after) = options.prefix.split_at(field.start);
            [before, &[0; 8][..field.len()], after].concat()
        });
        Ok(Self { format: Arc::new(Format { options, interests, header, strip, stripped }), skipping: 0 })
    }

    #[cold]
    fn refuse(&mut self, cx: &mut Context<'_>, value: i64, available: usize) -> Result<usize> {
        let Format { options, header, strip, .. } = &*self.format;
        let total = i128::from(value) + i128::from(options.adjustment) + *header as i128;
        if value < 0 || total < *header.max(strip) as i128 {
            let text = format!(
                "a length field of {value} gives a frame of {total} bytes, which cannot hold its header"
            );
            return Err(Error::new(ErrorKind::CorruptFrame, text));
        }
        let text =
            format!("a frame declares {value} bytes, {total} in all, and max_frame is {}", options.max_frame);
        too_long(cx, options.skip_too_long, text)?;
        self.skipping = total as u64;
        Ok(self.skip(available))
    }

    fn skip(&mut self, available: usize) -> usize {
        let count = self.skipping.min(available as u64);
        self.skipping -= count;
        count as usize
    }
}

impl Format {
    /// The field's value; `field` starts with it.
    #[inline(always)]
    fn read(&self, field: &[u8]) -> i64 {
        let (width, little_endian) = (self.options.width, self.options.little_endian);
        // One load and one shift serve every width.
        let bytes = field.first_chunk().copied().unwrap_or_else(|| padded(&field[..width]));
        let unused = 64 - 8 * width as u32;
        let value =
            if little_endian { u64::from_le_bytes(bytes) << unused } else { u64::from_be_bytes(bytes) };
        (value >> unused) as i64
    }

    /// The field for a frame of `total` bytes, in the first `width` bytes.
    #[inline(always)]
    fn field(&self, total: usize) -> Result<[u8; 8]> {
        let value = total as i64 - self.header as i64 - self.options.adjustment;
        let unused = 64 - 8 * self.options.width as u32;
        if total < self.header || value < 0 || (value as u64).leading_zeros() < unused {
            return Err(self.does_not_fit(total));
        }
        Ok(if self.options.little_endian { value.to_le_bytes() } else { (value << unused).to_be_bytes() })
    }

    #[cold]
    fn does_not_fit(&self, total: usize) -> Error {
        let LengthFieldOptions { offset, width, adjustment, .. } = self.options;
        unencodable(format!(
            "a frame of {total} bytes does not fit a length field of width {width}, offset {offset} and adjustment {adjustment}"
        ))
    }

    /// Writes a frame whose header is more, or less, than the field.
    #[inline(never)]
    fn write_with_header(&self, cx: &mut Context<'_>, message: &Message<'_>, field: &[u8]) -> Result<()> {
        let stripped = self.stripped.as_deref().ok_or_else(|| {
            unencodable("the length field codec does not know the bytes that it strips; set prefix, or turn encode off")
        })?;
        let (in_header, body) = message.split_at(self.header.saturating_sub(self.strip));
        let mut header = smallvec::SmallVec::<[u8; 32]>::from_slice(stripped);
        header.extend_from_slice(in_header.bytes());
        header[self.options.offset..self.header].copy_from_slice(field);
        cx.emit_framed(&header, &body, &[]);
        Ok(())
    }
}

#[inline(never)]
fn padded(field: &[u8]) -> [u8; 8] {
    let mut bytes = [0; 8];
    bytes[..field.len()].copy_from_slice(field);
    bytes
}

impl Default for LengthField {
    /// A big-endian length of 4 bytes, and then the message.
    fn default() -> Self {
        Self::new(LengthFieldOptions::default()).expect("the defaults are valid")
    }
}

impl Handler for LengthField {
    fn name(&self) -> Cow<'static, str> {
        "length_field".into()
    }

    fn interests(&self) -> Interests {
        self.format.interests
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        let format = &*self.format;
        if self.skipping > 0 {
            return Ok(self.skip(input.len()));
        }
        if input.len() < format.header {
            cx.need(format.header);
            return Ok(0);
        }
        let value = format.read(&input[format.options.offset..]);
        let total = value.wrapping_add(format.options.adjustment + format.header as i64) as usize;
        if value < 0 || total > format.options.max_frame || total < format.header.max(format.strip) {
            return self.refuse(cx, value, input.len());
        }
        let Some(frame) = input.get(format.strip..total) else {
            cx.need(total);
            return Ok(0);
        };
        cx.pass(frame);
        Ok(total)
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        if message.object().is_some() {
            return cx.write(message);
        }
        let format = &*self.format;
        let field = format.field(format.strip + message.bytes().len())?;
        let field = &field[..format.options.width];
        if format.strip != field.len() || format.header != field.len() {
            return format.write_with_header(cx, message, field);
        }
        cx.emit_framed(field, message, &[]);
        Ok(())
    }
}
