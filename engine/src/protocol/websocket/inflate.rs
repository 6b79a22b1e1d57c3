//! Inflates messages. A connection keeps a stream only where context takeover was agreed; all others borrow
//! their thread's.

use std::cell::Cell;
use std::collections::VecDeque;

use zlib_rs::{Inflate, InflateFlush, Status};

use super::close::Fault;
use super::deflate::{LARGEST_WINDOW, SMALLEST_ROOM, TAIL};
use crate::buffer::Buffer;

const WINDOW_SIZE: usize = 1 << LARGEST_WINDOW;

/// Each final block costs a copy of the window. A message may have this many, and earns more as it grows.
const FREE_FINAL_BLOCKS: usize = 8;
const BYTES_PER_FINAL_BLOCK: usize = 256;

thread_local! {
    static SPARE: Cell<Option<Box<Inflater>>> = const { Cell::new(None) };
}

pub(super) struct Inflater {
    stream: Inflate,
    /// The tail is owed: the message has had bytes since the last final block.
    is_in_block: bool,
    /// In this message.
    final_blocks: usize,
    /// With context takeover, the end of the earlier messages. zlib forgets its own copy at a final block.
    history: Option<VecDeque<u8>>,
}

impl Inflater {
    /// The thread's spare one, or a new one.
    pub(super) fn take(keeps_context: bool) -> Box<Self> {
        let mut inflater = SPARE.take().unwrap_or_else(|| {
            let stream = Inflate::new(false, LARGEST_WINDOW);
            Box::new(Self { stream, is_in_block: false, final_blocks: 0, history: None })
        });
        inflater.history = keeps_context.then(|| VecDeque::with_capacity(WINDOW_SIZE));
        inflater
    }

    /// After a message. Returns it if the connection has to keep it for the next.
    pub(super) fn give_back(mut self: Box<Self>) -> Option<Box<Self>> {
        if self.history.is_some() {
            return Some(self);
        }
        self.stream.reset(false);
        SPARE.set(Some(self));
        None
    }

    /// Roughly its memory, with its window.
    pub(super) fn size(&self) -> usize {
        (48 << 10) + self.history.as_ref().map_or(0, VecDeque::capacity)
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
                    self.restart(output)?;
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
        (self.is_in_block, self.final_blocks) = (false, 0);
        if let Some(history) = &mut self.history {
            let new = window_of(output);
            history.drain(..(history.len() + new.len()).saturating_sub(WINDOW_SIZE));
            history.extend(new);
        }
        Ok(())
    }

    /// What follows a final block may still refer to all that came before it.
    #[cold]
    fn restart(&mut self, message: &[u8]) -> Result<(), Fault> {
        self.final_blocks += 1;
        if self.final_blocks > FREE_FINAL_BLOCKS + message.len() / BYTES_PER_FINAL_BLOCK {
            return Err(Fault::payload("a compressed message has too many final blocks for its size"));
        }
        self.stream.reset(false);
        let (older, newer) = self.history.as_ref().map(VecDeque::as_slices).unwrap_or_default();
        for part in [older, newer, window_of(message)] {
            self.stream.set_dictionary(part).expect("a raw stream takes a dictionary at any time");
        }
        Ok(())
    }

    /// A guess at the room that `compressed` bytes need.
    pub(super) fn room_for(compressed: usize) -> usize {
        compressed * 4 + SMALLEST_ROOM
    }
}

fn window_of(message: &[u8]) -> &[u8] {
    &message[message.len().saturating_sub(WINDOW_SIZE)..]
}
