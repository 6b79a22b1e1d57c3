//! From frames to messages.

use super::{Role, Session, State};
use crate::protocol::websocket::close::{Close, Fault};
use crate::protocol::websocket::frame::*;
use crate::protocol::websocket::gathering::Gathering;
use crate::protocol::websocket::inflate::Inflater;
use crate::protocol::websocket::mask;
use crate::{Context, Frames, Message};

/// Inflating this much counts as a message, so that a channel's turn makes about as much as it may read.
const INFLATED_PER_MESSAGE: usize = 256;

/// Smaller frames are unmasked as they are scanned.
const SMALLEST_IN_PLACE: u64 = 32 << 10;

/// A message of which a part has come.
pub(super) struct Unfinished {
    pub(super) gathering: Gathering,
    pub(super) since: Option<std::time::Instant>,
}

impl Session {
    #[inline]
    pub(super) fn unfinished(&self) -> Option<&Unfinished> {
        self.busy.as_ref()?.unfinished.as_ref()
    }

    /// Lists a run of messages of one kind, each a single uncompressed frame.
    #[inline]
    pub(super) fn scan_whole_frames(&self, input: &[u8], frames: &mut Frames) {
        match input.first() {
            Some(&first) if first == FIN | BINARY => self.scan_run(FIN | BINARY, input, frames, |_| true),
            Some(&first) if first == FIN | TEXT => {
                frames.mark_as_text();
                self.scan_run(FIN | TEXT, input, frames, is_utf8);
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn scan_run(&self, first: u8, input: &[u8], frames: &mut Frames, is_valid: impl Fn(&[u8]) -> bool) {
        let limit = self.options.max_message as u64;
        match self.role {
            Role::Server => frames.fill_rewritten(input, |rest, room| {
                let (key, payload, size) = whole_frame(first, rest, limit)?;
                let message = room.get_mut(..payload.len())?;
                mask::apply(key?, payload, message);
                is_valid(message).then_some((payload.len(), size))
            }),
            Role::Client => frames.fill(input, |rest| {
                let (key, payload, size) = whole_frame(first, rest, limit)?;
                (key.is_none() && is_valid(payload)).then_some((size - payload.len()..size, size))
            }),
        }
    }

    /// Takes a control frame, or as much of a data frame as there is.
    pub(super) fn read(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize, Fault> {
        let (header, rest) = if self.unfinished().is_some_and(|it| it.gathering.is_inside_frame()) {
            (None, input)
        } else {
            let Some((header, rest)) = Header::parse(input) else { return Ok(0) };
            self.check(header)?;
            (Some(header), rest)
        };
        let header_size = input.len() - rest.len();
        match header {
            Some(header) if header.first & OPCODE >= CLOSE => {
                let size = header_size + header.len as usize;
                let Some(payload) = input.get(header_size..size) else {
                    cx.need(size);
                    return Ok(0);
                };
                self.read_control(cx, header, payload).map(|()| size)
            }
            _ => Ok(header_size + self.read_data(cx, header, rest)?),
        }
    }

    fn check(&self, Header { first, key, len }: Header) -> Result<(), Fault> {
        let (opcode, is_continued) = (first & OPCODE, self.unfinished().is_some());
        let may_be_compressed = self.deflate.is_some() && matches!(opcode, TEXT | BINARY);
        let text = match opcode {
            _ if first & UNASSIGNED != 0 || first & COMPRESSED != 0 && !may_be_compressed => {
                "a frame has a reserved bit set"
            }
            _ if key.is_none() && self.role == Role::Server => "a client's frame is not masked",
            _ if key.is_some() && self.role == Role::Client => "a server's frame is masked",
            CONTINUATION if !is_continued => "a frame continues no message",
            TEXT | BINARY if is_continued => "a message starts before the last has ended",
            CLOSE | PING | PONG if first & FIN == 0 => "a control frame is fragmented",
            CLOSE | PING | PONG if len > LONGEST_SHORT as u64 => "a control frame is longer than 125 bytes",
            CONTINUATION | TEXT | BINARY | CLOSE | PING | PONG => return Ok(()),
            _ => return Err(Fault::protocol(format!("a frame has the unknown opcode {opcode}"))),
        };
        Err(Fault::protocol(text))
    }

    fn read_control(&mut self, cx: &mut Context<'_>, header: Header, payload: &[u8]) -> Result<(), Fault> {
        let unmasked = &mut [0; LONGEST_SHORT][..payload.len()];
        mask::apply(header.key.unwrap_or_default(), payload, unmasked);
        match header.first & OPCODE {
            CLOSE => self.note_close(cx, Close::parse(unmasked)?),
            // Not `emit`, so that it follows the replies to earlier messages. A closing channel refuses it.
            PING if !self.state.contains(State::SENT_CLOSE) => {
                _ = cx.write(self.control_frame(PONG, unmasked)?)
            }
            _ => {}
        }
        Ok(())
    }

    /// `header` is there if `input` is the start of a frame's payload.
    fn read_data(
        &mut self,
        cx: &mut Context<'_>,
        header: Option<Header>,
        input: &[u8],
    ) -> Result<usize, Fault> {
        let limit = self.options.max_message;
        let mut unfinished = match (self.busy.as_mut().and_then(|busy| busy.unfinished.take()), header) {
            (Some(unfinished), _) => unfinished,
            (None, Some(header)) => {
                if let Some(message) = as_it_is(header, input, limit) {
                    if !self.state.contains(State::DISCARDS) {
                        cx.pass(message);
                    }
                    return Ok(message.bytes().len());
                }
                self.begin_message(header)
            }
            (None, None) => unreachable!("only an unfinished message goes on without a header"),
        };
        let gathering = &mut unfinished.gathering;
        if let Some(header) = header {
            gathering.begin_frame(header, limit)?;
        }
        let before = gathering.len();
        let used = gathering.take(input, limit)?;
        if gathering.inflater.is_some() {
            cx.count_as_messages((gathering.len() - before) / INFLATED_PER_MESSAGE);
        }
        if gathering.is_whole() {
            self.end_message(cx, unfinished.gathering);
        } else {
            self.busy().unfinished = Some(unfinished);
        }
        self.account(cx);
        Ok(used)
    }

    fn begin_message(&mut self, header: Header) -> Unfinished {
        let inflater = (header.first & COMPRESSED != 0).then(|| {
            let kept = self.busy.as_mut().and_then(|busy| busy.inflater.take());
            kept.unwrap_or_else(|| Inflater::take(self.deflate.is_some_and(|it| it.keeps_peer_context)))
        });
        Unfinished { gathering: Gathering::new(header, inflater), since: None }
    }

    fn end_message(&mut self, cx: &mut Context<'_>, mut gathering: Gathering) {
        if let Some(kept) = gathering.inflater.take().and_then(Inflater::give_back) {
            self.busy().inflater = Some(kept);
        }
        if !self.state.contains(State::DISCARDS) {
            cx.pass_owned(gathering.into_message());
        }
    }
}

/// The key, the payload and the size of the frame at the start of `input`, if it is whole and as expected.
#[inline(always)]
fn whole_frame(first: u8, input: &[u8], limit: u64) -> Option<(Option<Key>, &[u8], usize)> {
    let (header, rest) = Header::parse(input).filter(|(it, _)| it.first == first && it.len <= limit)?;
    let payload = rest.get(..header.len as usize)?;
    Some((header.key, payload, input.len() - rest.len() + payload.len()))
}

/// Unmasks the large frames at the start of `input`, and leaves each with the key that changes nothing.
pub(super) fn unmask_large_frames(mut input: &mut [u8]) {
    while let Some((Header { key: Some(key), len, .. }, rest)) = Header::parse(input)
        && (SMALLEST_IN_PLACE..=rest.len() as u64).contains(&len)
    {
        let (header, rest) = input.split_at_mut(input.len() - rest.len());
        let (payload, rest) = rest.split_at_mut(len as usize);
        mask::apply_in_place(key, payload);
        header.iter_mut().rev().take(key.len()).for_each(|byte| *byte = 0);
        input = rest;
    }
}

/// A message that is all there, and needs no rewriting.
fn as_it_is(header: Header, input: &[u8], limit: usize) -> Option<Message<'_>> {
    let is_plain = header.first & !OPCODE == FIN
        && header.key.unwrap_or_default() == [0; 4]
        && header.len <= limit as u64;
    let message = Message::from(input.get(..header.len as usize).filter(|_| is_plain)?);
    if header.first & OPCODE == TEXT { message.to_text().ok() } else { Some(message) }
}

#[inline(always)]
fn is_utf8(bytes: &[u8]) -> bool {
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok()
}
