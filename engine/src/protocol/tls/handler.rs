//! The handler: records in, plaintext up; plaintext down, records out.

use std::borrow::Cow;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::TlsInfo;
use super::errors::refusal;
use super::gathering::Gathered;
use super::handshake::Handshake;
use super::session::{Progress, RECORD_SIZE, Role, Session};
use crate::handlers::{UnconfirmedInput, UnconfirmedOutput};
use crate::{CloseReason, Context, Error, ErrorKind, Handler, Interests, MemoryCharge, Message, Result};

/// A record's type, version and length.
const HEADER_SIZE: usize = 5;
const LONGEST_RECORD: usize = RECORD_SIZE + 2048;

/// A handshake message has up to 64 KiB, and its records add to that.
const MOST_UNREAD: usize = 128 * 1024;

/// A large write is encrypted in pieces that are still in the cache when they are sent.
const PIECE_SIZE: usize = 16 * RECORD_SIZE;

/// TLS for one channel, from [`TlsServer::handler`](super::TlsServer::handler) or
/// [`TlsClient::handler`](super::TlsClient::handler).
pub struct Tls {
    pub(super) session: Option<Session>,
    pub(super) state: State,
    /// Records that rustls has not finished with.
    unread: Vec<u8>,
    /// For those, while a handshake message is unfinished.
    charge: Option<Box<MemoryCharge>>,
    /// Has no room between visits.
    gathered: Gathered,
}

pub(super) enum State {
    Handshake(Box<Handshake>),
    Open(TlsInfo),
    Failed(Error),
}

/// What a loop lends to its TLS channels, so that an idle one owns no buffer.
#[derive(Default)]
struct Spare {
    unread: Vec<u8>,
    gathered: Gathered,
    sealed: Vec<u8>,
}

impl Tls {
    pub(super) fn new(role: Role, timeout: Duration) -> Self {
        let state = State::Handshake(Handshake::new(role, timeout).into());
        Self { session: None, state, unread: Vec::new(), charge: None, gathered: Gathered::default() }
    }

    /// Has rustls work through the unread records.
    pub(super) fn read_records(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(session) = &mut self.session else { return Ok(()) };
        let mut reply = Vec::new();
        let progress = session.receive(&mut self.unread, &mut reply, |plaintext| {
            if !plaintext.is_empty() {
                cx.pass(plaintext);
            }
        });
        if !reply.is_empty() {
            cx.emit(&reply);
        }
        if self.unread.is_empty() {
            let (lent, spare) = (mem::take(&mut self.unread), &mut cx.loop_local::<Spare>().unread);
            if lent.capacity() > spare.capacity() {
                *spare = lent;
            }
            self.charge = None;
        } else {
            self.charge.get_or_insert_default().set(cx.channel(), self.unread.capacity());
        }
        if progress? == Progress::PeerClosed {
            if let State::Open(info) = &self.state {
                info.note_clean_close();
            }
            cx.end_input();
        }
        Ok(())
    }

    /// After a failure the keys are gone, so the channel closes whoever takes the error.
    pub(super) fn fail(&mut self, cx: &mut Context<'_>, error: Error) -> Error {
        self.give_up(cx);
        (self.session, self.state) = (None, State::Failed(error.clone()));
        (self.unread, self.charge, self.gathered) = Default::default();
        let _ = cx.channel().close_with(CloseReason::Error(error.clone()));
        error
    }

    fn take_record(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        let size = record_size(input)?;
        let Some(record) = input.get(..size) else {
            cx.need(size);
            return Ok(0);
        };
        if self.unread.len() > MOST_UNREAD {
            return Err(refusal("the peer's TLS handshake is longer than 128 KiB"));
        }
        if self.unread.is_empty() {
            self.unread = mem::take(&mut cx.loop_local::<Spare>().unread);
        }
        self.unread.extend_from_slice(record);
        if matches!(self.state, State::Open(_)) { self.read_records(cx) } else { self.ask_for_step(cx) }?;
        Ok(size)
    }

    /// Sends `plaintext`, or with `None` close_notify.
    fn seal(&mut self, cx: &mut Context<'_>, plaintext: Option<&[u8]>) -> Result<()> {
        let session = match (&mut self.session, &self.state) {
            (Some(session), State::Open(_)) => session,
            (_, State::Failed(error)) => return Err(error.clone()),
            _ => return Err(refusal("nothing can be written before the TLS handshake is done")),
        };
        let mut room = mem::take(&mut cx.loop_local::<Spare>().sealed);
        let sent = session.seal(&mut self.unread, plaintext, &mut room).map(|records| cx.emit(records));
        cx.loop_local::<Spare>().sealed = room;
        sent.map_err(|error| self.fail(cx, error))
    }

    fn seal_gathered(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let gathered = mem::take(&mut self.gathered);
        let sent = if gathered.bytes().is_empty() { Ok(()) } else { self.seal(cx, Some(gathered.bytes())) };
        gathered.give_back(&mut cx.loop_local::<Spare>().gathered);
        sent
    }

    /// Fills the record that has been begun, sends the whole ones, and begins another with the rest.
    #[inline(never)]
    fn write_slowly(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        if let Some(object) = message.object() {
            let text = format!("{object:?} reached TLS unencoded; the pipeline is {}", cx.pipeline());
            return Err(Error::new(ErrorKind::Unencodable, text));
        }
        let mut rest = message.bytes();
        if !matches!(self.state, State::Open(_)) {
            return self.seal(cx, Some(rest));
        }
        if !self.gathered.bytes().is_empty() {
            rest = self.gathered.fill(rest);
            self.seal_gathered(cx)?;
        }
        if rest.len() >= RECORD_SIZE {
            return rest.chunks(PIECE_SIZE).try_for_each(|piece| self.seal(cx, Some(piece)));
        }
        if !rest.is_empty() {
            self.gathered = Gathered::begin(&mut cx.loop_local::<Spare>().gathered);
            self.gathered.fill(rest);
            cx.flush_later();
        }
        Ok(())
    }
}

impl Handler for Tls {
    fn name(&self) -> Cow<'static, str> {
        "tls".into()
    }

    fn interests(&self) -> Interests {
        Interests::DECODE | Interests::WRITE | Interests::LIFECYCLE
    }

    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.begin(cx)
    }

    fn on_open(&mut self, _: &mut Context<'_>) -> Result<()> {
        self.note_open();
        Ok(())
    }

    /// One record at a time, so that a failure takes nothing with it that came before.
    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        match &self.state {
            State::Open(info) if info.peer_closed_cleanly() => Ok(input.len()),
            State::Failed(_) => Ok(input.len()),
            _ => self.take_record(cx, input).map_err(|error| self.fail(cx, error)),
        }
    }

    /// The limit is for the frames inside, and one record may carry a login and a large frame.
    fn login_allowance(&self) -> Option<usize> {
        Some(usize::MAX)
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let is_gathered = message.object().is_none() && self.gathered.try_append(&[], message.bytes(), &[]);
        if is_gathered { Ok(()) } else { self.write_slowly(cx, message) }
    }

    fn gather(&mut self, header: &[u8], body: &[u8], trailer: &[u8]) -> bool {
        self.gathered.try_append(header, body, trailer)
    }

    fn on_flush(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.seal_gathered(cx)
    }

    fn on_input_closed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if !cx.has_peer_said_goodbye() {
            cx.channel().set_extension(Arc::new(UnconfirmedInput));
        }
        Ok(())
    }

    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if !matches!(self.state, State::Open(_)) {
            return Ok(());
        }
        self.seal_gathered(cx)?;
        if cx.channel().extension::<UnconfirmedOutput>().is_some() { Ok(()) } else { self.seal(cx, None) }
    }

    fn on_removed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.give_up(cx);
        Ok(())
    }
}

/// The size of the record that starts `input`, or of its header while that is incomplete.
fn record_size(input: &[u8]) -> Result<usize> {
    match *input {
        [20..=23, 3, _, high, low, ..] => match usize::from(u16::from_be_bytes([high, low])) {
            length if length <= LONGEST_RECORD => Ok(HEADER_SIZE + length),
            length => Err(refusal(format!("the peer sent a TLS record of {length} bytes; one holds 16 KiB"))),
        },
        [] | [20..=23] | [20..=23, 3, ..] => Ok(HEADER_SIZE),
        // The bytes stay out of the message: they may be a password.
        _ => Err(refusal(
            "the peer sent something that is not TLS; check that both sides use TLS on this port",
        )),
    }
}
