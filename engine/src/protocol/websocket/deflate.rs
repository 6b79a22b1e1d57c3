//! Compresses and inflates messages. A connection has a stream of its own only where context takeover
//! was agreed; all others share their thread's.

use std::cell::{Cell, RefCell};

use zlib_rs::{Deflate, DeflateFlush, Inflate, InflateFlush, Status};

use super::close::Fault;
use crate::buffer::Buffer;
use crate::{Error, ErrorKind, Result};

/// A flush ends with these bytes, so they are left out on the wire.
const TAIL: [u8; 4] = [0, 0, 0xff, 0xff];

pub(super) const LARGEST_WINDOW: u8 = 15;
/// zlib cannot keep to the 8 bits that the protocol allows.
pub(super) const SMALLEST_WINDOW: u8 = 9;

const SMALLEST_ROOM: usize = 256;
const MOST_SHARED: usize = 4;

thread_local! {
    /// The latest comes last.
    static SHARED_DEFLATERS: RefCell<Vec<Deflater>> = const { RefCell::new(Vec::new()) };
    static SPARE_INFLATER: Cell<Option<Box<Inflater>>> = const { Cell::new(None) };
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

pub(super) struct Inflater {
    stream: Inflate,
    /// The tail is owed: the message has had bytes since the last final block.
    is_in_block: bool,
}

impl Inflater {
    /// Roughly the memory of one, with its window.
    pub(super) const SIZE: usize = 48 << 10;

    /// The thread's spare one, or a new one.
    pub(super) fn take() -> Box<Self> {
        let new = || Box::new(Self { stream: Inflate::new(false, LARGEST_WINDOW), is_in_block: false });
        SPARE_INFLATER.take().unwrap_or_else(new)
    }

    pub(super) fn give_back(mut self: Box<Self>) {
        self.stream.reset(false);
        SPARE_INFLATER.set(Some(self));
    }

    /// Appends to `output`, and stops as soon as that has more than `limit` bytes.
    pub(super) fn inflate(
        &mut self,
        mut input: &[u8],
        output: &mut Buffer,
        limit: usize,
    ) -> Result<(), Fault> {
        self.is_in_block |= !input.is_empty();
        while self.is_in_block && output.len() <= limit {
            let wanted = if output.spare_capacity() > 0 { output.spare_capacity() } else { output.len() };
            let (room, stream) = (wanted.max(1).min(limit + 1 - output.len()), &mut self.stream);
            let (read, written, mut status) = (stream.total_in(), stream.total_out(), Ok(Status::Ok));
            let made = output.write_with(room, |room| {
                status = stream.decompress(input, room, InflateFlush::SyncFlush);
                (stream.total_out() - written) as usize
            })?;
            input = &input[(stream.total_in() - read) as usize..];
            match status {
                // A peer that cannot flush ends its stream instead, and starts another.
                Ok(Status::StreamEnd) => {
                    stream.reset(false);
                    self.is_in_block = !input.is_empty();
                }
                Ok(_) if input.is_empty() && made < room => break,
                Ok(_) => {}
                Err(error) => {
                    let cause = stream.error_message().unwrap_or(error.as_str());
                    return Err(Fault::payload(format!("a compressed message is corrupt: {cause}")));
                }
            }
        }
        Ok(())
    }

    /// Like [`inflate`](Self::inflate), at the end of a message.
    pub(super) fn finish(&mut self, output: &mut Buffer, limit: usize) -> Result<(), Fault> {
        if self.is_in_block {
            self.inflate(&TAIL, output, limit)?;
        }
        self.is_in_block = false;
        Ok(())
    }

    /// A guess at the room that `compressed` bytes need.
    pub(super) fn room_for(compressed: usize) -> usize {
        compressed * 4 + SMALLEST_ROOM
    }
}
