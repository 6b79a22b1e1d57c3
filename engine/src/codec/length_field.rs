//! Frames that declare their length.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{DEFAULT_MAX_FRAME, directions, too_long, unencodable};
use crate::options::{LARGEST_SIZE, Options, invalid, options};
use crate::recent::Recent;
use crate::{Context, Error, ErrorKind, Frames, Handler, Interests, Message, Result};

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
#[derive(Clone, Debug)]
pub struct LengthField {
    format: Arc<Format>,
    /// How much of a frame that is too long is still to come.
    skipping: u64,
}

#[derive(Debug, PartialEq)]
struct Format {
    options: LengthFieldOptions,
    interests: Interests,
    shape: Shape,
    /// `offset + width`.
    header: usize,
    strip: usize,
    /// The least that a frame's size can be.
    shortest: usize,
    /// A frame's size less its field's value.
    uncounted: i64,
    /// Whether a frame is the field and then the message, with nothing else.
    is_prefix: bool,
    /// The stripped bytes with a gap for the field; `None` if they are not known.
    stripped: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Shape {
    width: usize,
    little_endian: bool,
}

/// Compiles `$code` once for each common shape, in which the field is then a single load or store.
macro_rules! with_constant_shape {
    ($given:expr, |$shape:ident| $code:expr) => {
        with_constant_shape!($given, $shape, $code, (4, false), (2, false), (4, true), (2, true), (1, false))
    };
    ($given:expr, $shape:ident, $code:expr, $(($width:literal, $order:literal)),*) => {
        match $given {
            $(Shape { width: $width, little_endian: $order } => {
                let $shape = Shape { width: $width, little_endian: $order };
                $code
            })*
            $shape => $code,
        }
    };
}

impl LengthField {
    /// Checks the options.
    pub fn new(options: LengthFieldOptions) -> Result<Self> {
        thread_local!(static RECENT: Recent<Format> = const { Recent::new() });
        let format = Recent::share(&RECENT, Format::new(options)?);
        Ok(Self { format, skipping: 0 })
    }

    #[cold]
    fn refuse(&mut self, cx: &mut Context<'_>, value: i64, available: usize) -> Result<usize> {
        let Format { options, shortest, uncounted, .. } = &*self.format;
        let total = i128::from(value) + i128::from(*uncounted);
        if value < 0 || total < *shortest as i128 {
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
    fn new(options: LengthFieldOptions) -> Result<Self> {
        options.validate()?;
        let interests = directions(Interests::DECODE, options.decode, options.encode)?;
        let (max, header) = (options.max_frame, options.offset + options.width);
        let strip = options.strip.unwrap_or(header);
        let shortest = header.max(strip);
        if shortest > max {
            return Err(invalid(format!(
                "option max_frame must be at least the header's {shortest} bytes, not {max}"
            )));
        }
        let field = options.offset.min(strip)..header.min(strip);
        let (given, wanted) = (options.prefix.len(), strip - field.len());
        if given > 0 && given != wanted {
            let text =
                format!("option prefix must have the {wanted} stripped bytes around the field, not {given}");
            return Err(invalid(text));
        }
        let stripped = (given == wanted).then(|| {
            let (before, after) = options.prefix.split_at(field.start);
            [before, &[0; 8][..field.len()], after].concat()
        });
        Ok(Self {
            shape: Shape { width: options.width, little_endian: options.little_endian },
            is_prefix: options.offset == 0 && strip == header,
            uncounted: options.adjustment + header as i64,
            options,
            interests,
            header,
            strip,
            shortest,
            stripped,
        })
    }

    /// The value of the field in a whole header.
    #[inline(always)]
    fn read(&self, header: &[u8], Shape { width, little_endian }: Shape) -> i64 {
        let (field, mut bytes) = (&header[self.options.offset..][..width], [0; 8]);
        if little_endian {
            bytes[..width].copy_from_slice(field);
            i64::from_le_bytes(bytes)
        } else {
            bytes[8 - width..].copy_from_slice(field);
            i64::from_be_bytes(bytes)
        }
    }

    /// The size of the frame whose field has `value`, if it is within bounds.
    #[inline(always)]
    fn total(&self, value: i64) -> Option<usize> {
        let total = value.wrapping_add(self.uncounted) as usize;
        (value >= 0 && (self.shortest..=self.options.max_frame).contains(&total)).then_some(total)
    }

    /// The field for a frame of `total` bytes, in the first `width` bytes, if it fits.
    #[inline(always)]
    fn field(&self, total: usize, Shape { width, little_endian }: Shape) -> Option<[u8; 8]> {
        let (value, unused) = (total as i64 - self.uncounted, 64 - 8 * width as u32);
        let fits = value as u64 <= u64::MAX >> unused.max(1);
        fits.then(|| if little_endian { value.to_le_bytes() } else { (value << unused).to_be_bytes() })
    }

    /// Writes whatever is more than a field in front of bytes.
    #[inline(never)]
    fn write_any(&self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let size = match (message.object(), message.file()) {
            (None, _) => message.bytes().len(),
            (_, Some(file)) if self.strip >= self.header => file.len() as usize,
            (_, Some(_)) => return Err(unencodable("a file cannot be a frame whose length field is in it")),
            (_, None) => return cx.write(message),
        };
        let LengthFieldOptions { offset, width, adjustment, .. } = self.options;
        let total = self.strip + size;
        let field = self.field(total, self.shape).filter(|_| total >= self.header).ok_or_else(|| {
            let layout = format!("width {width}, offset {offset} and adjustment {adjustment}");
            unencodable(format!("a frame of {total} bytes does not fit a length field of {layout}"))
        })?;
        let stripped = self.stripped.as_deref().ok_or_else(|| {
            unencodable("the length field codec does not know the bytes that it strips; set prefix, or turn encode off")
        })?;
        let (in_header, body) = message.split_at(self.header.saturating_sub(self.strip));
        let mut header = SmallVec::<[u8; 32]>::from_slice(stripped);
        header.extend_from_slice(in_header.bytes());
        header[offset..self.header].copy_from_slice(&field[..width]);
        cx.emit_framed(&header, if message.file().is_some() { message } else { &body }, &[]);
        Ok(())
    }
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
        if self.skipping > 0 {
            return Ok(self.skip(input.len()));
        }
        let format = &*self.format;
        if input.len() < format.header {
            cx.need(format.header);
            return Ok(0);
        }
        let value = format.read(input, format.shape);
        let Some(total) = format.total(value) else { return self.refuse(cx, value, input.len()) };
        let Some(frame) = input.get(format.strip..total) else {
            cx.need(total);
            return Ok(0);
        };
        cx.pass(frame);
        Ok(total)
    }

    fn scan(&self, input: &[u8], frames: &mut Frames) {
        let format = &*self.format;
        if self.skipping == 0 {
            with_constant_shape!(format.shape, |shape| frames.fill(input, |rest| {
                let total = format.total(format.read(rest.get(..format.header)?, shape))?;
                (total <= rest.len()).then_some((format.strip..total, total))
            }));
        }
    }

    fn framing(&self) -> Option<u64> {
        let Format { is_prefix, uncounted, shape: Shape { width, little_endian }, .. } = *self.format;
        let uncounted = i32::try_from(uncounted).ok().filter(|_| is_prefix)? as u32;
        Some(u64::from(uncounted) << 32 | (width as u64) << 1 | u64::from(little_endian))
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let format = &*self.format;
        if format.is_prefix && message.object().is_none() {
            with_constant_shape!(format.shape, |shape| {
                if let Some(field) = format.field(shape.width + message.bytes().len(), shape) {
                    cx.emit_framed(&field[..shape.width], message, &[]);
                    return Ok(());
                }
            });
        }
        format.write_any(cx, message)
    }
}
