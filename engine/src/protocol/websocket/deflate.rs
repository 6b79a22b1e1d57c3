//! Compresses messages. A connection has a stream of its own only where context takeover
//! was agreed; all others share their thread's.

use std::cell::RefCell;

use zlib_rs::{Deflate, DeflateFlush, Status};

use crate::buffer::Buffer;
use crate::{Error, ErrorKind, Result};

/// A flush ends with these bytes, so they are left out on the wire.
pub(super) const TAIL: [u8; 4] = [0, 0, 0xff, 0xff];

pub(super) const LARGEST_WINDOW: u8 = 15;
/// zlib cannot keep to the 8 bits that the protocol allows.
pub(super) const SMALLEST_WINDOW: u8 = 9;

pub(super) const SMALLEST_ROOM: usize = 256;
const MOST_SHARED: usize = 4;

thread_local! {
    /// The latest comes last.
    static SHARED_DEFLATERS: RefCell<Vec<Deflater>> = const { RefCell::new(Vec::new()) };
}

/// All that the output depends on, apart from the messages.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tuning {
    pub(super) level: u8,
    pub(super) window_bits: u8,
}

pub(super) struct Deflater {
    stream: Deflate,
    tuning: Tuning,
}

impl Deflater {
    pub(super) fn new(tuning: Tuning) -> Self {
        Self { stream: Deflate::new(tuning.level.into(), false, tuning.window_bits), tuning }
    }

    /// Roughly its memory: the window twice, a link for each byte of that, and tables of a fixed size.
    pub(super) fn size(&self) -> usize {
        (4 << self.tuning.window_bits) + (240 << 10)
    }

    /// Compresses a message that refers to no earlier one.
    pub(super) fn compress_alone(tuning: Tuning, message: &[u8]) -> Result<Buffer> {
        SHARED_DEFLATERS.with_borrow_mut(|shared| {
            let found = shared.iter().rposition(|it| it.tuning == tuning);
            let mut deflater = found.map_or_else(|| Self::new(tuning), |at| shared.remove(at));
            let compressed = deflater.compress(message);
            deflater.stream.reset();
            if shared.len() == MOST_SHARED {
                shared.remove(0);
            }
            shared.push(deflater);
            compressed
        })
    }

    pub(super) fn compress(&mut self, mut message: &[u8]) -> Result<Buffer> {
        // zlib does not flush twice with no input between. This is the start of an empty block.
        if message.is_empty() {
            return Buffer::try_copy_from(&[0]);
        }
        let mut output = Buffer::try_with_capacity(message.len() / 2 + SMALLEST_ROOM)?;
        loop {
            let (room, stream) = (output.spare_capacity().max(SMALLEST_ROOM), &mut self.stream);
            let (read, written, mut status) = (stream.total_in(), stream.total_out(), Ok(Status::Ok));
            let made = output.write_with(room, |room| {
                status = stream.compress(message, room, DeflateFlush::SyncFlush);
                (stream.total_out() - written) as usize
            })?;
            status.map_err(|it| Error::new(ErrorKind::Unencodable, format!("cannot compress: {it:?}")))?;
            message = &message[(stream.total_in() - read) as usize..];
            if message.is_empty() && made < room {
                return output.slice(..output.len() - TAIL.len());
            }
        }
    }
}
