//! Packets as the messages of a server's pipeline.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use super::reason::FAILURE;
use super::wire::{LARGEST_PACKET, next_frame};
use super::{Packet, PropertyId, Version, parsing, writing};
use crate::options::{ANY_TIMEOUT, Options, options};
use crate::{
    CloseReason, Context, Error, ErrorKind, Handler, Interests, Message, Object, PauseGuard, Result,
};

options! {
    /// The options of a [`Codec`].
    pub struct CodecOptions {
        /// The largest packet to take, with its header. Default 1 MiB.
        max_packet: usize = 1 << 20, in 16..=LARGEST_PACKET;
        /// How long a client may take to send CONNECT and have it accepted. Default 10 s.
        connect_timeout: Duration = Duration::from_secs(10), in ANY_TIMEOUT;
    }
}

/// A packet that has been checked. It is read again for each use, which costs less than owning its fields.
struct Frame {
    bytes: Vec<u8>,
    version: Version,
}

impl Frame {
    fn into_object(self) -> Object {
        let size = self.bytes.len();
        Object::sized(self, size)
    }
}

impl<'a> Packet<'a> {
    /// The packet, if the message is one.
    pub fn of(message: &Message<'a>) -> Option<Self> {
        let frame = message.object()?.get::<Frame>()?;
        Self::parse(&frame.bytes, frame.version).ok()
    }

    /// Checks the packet, and makes it a message to write to a [`Codec`] or to broadcast to many.
    /// Each puts it into its own peer's version.
    pub fn to_message(&self) -> Result<Object> {
        Ok(Frame { bytes: self.to_bytes(Version::V5)?, version: Version::V5 }.into_object())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    AwaitingConnect,
    AwaitingAnswer,
    Accepted,
    Ended,
}

/// The server's side of MQTT: passes each [`Packet`] on as a message, and encodes those that are written.
///
/// The first is a CONNECT, and no other follows until a CONNACK has accepted it; one that refuses closes the
/// channel. The codec answers pings, closes a client that outstays its keepalive, and closes after a
/// DISCONNECT. Sessions, acknowledgements and routing are left to the handlers after it.
pub struct Codec {
    options: CodecOptions,
    version: Version,
    phase: Phase,
    keepalive: u16,
    peer_max_packet: u32,
    /// Until the client is accepted.
    deadline: Option<Instant>,
    pause: Option<PauseGuard>,
}

impl Codec {
    /// Checks the options.
    pub fn new(options: CodecOptions) -> Result<Self> {
        options.validate().map(|()| Self::fresh(options))
    }

    fn fresh(options: CodecOptions) -> Self {
        let (version, phase) = (Version::V311, Phase::AwaitingConnect);
        Self { options, version, phase, keepalive: 0, peer_max_packet: u32::MAX, deadline: None, pause: None }
    }

    fn start_clock(&mut self, cx: &mut Context<'_>) {
        self.deadline = Some(cx.now() + self.options.connect_timeout);
        cx.wake_after(self.options.connect_timeout);
    }

    fn longest_silence(&self) -> Option<Duration> {
        (self.keepalive > 0).then(|| Duration::from_millis(u64::from(self.keepalive) * 1500))
    }

    fn end(&mut self, cx: &mut Context<'_>, reason: CloseReason) {
        (self.phase, self.deadline) = (Phase::Ended, None);
        cx.close_with(reason);
    }

    /// Follows a packet that is not a PUBLISH on its way out.
    fn note_written(&mut self, cx: &mut Context<'_>, packet: &Packet<'_>) {
        match *packet {
            Packet::ConnAck { code: FAILURE.., .. } => self.end(cx, CloseReason::Refused),
            Packet::ConnAck { properties, .. } => {
                (self.phase, self.deadline, self.pause) = (Phase::Accepted, None, None);
                let imposed = properties.number(PropertyId::SERVER_KEEPALIVE);
                if let (Some(seconds), Version::V5) = (imposed, self.version) {
                    self.keepalive = seconds as u16;
                }
                self.longest_silence().inspect(|it| cx.wake_after(*it));
            }
            Packet::Disconnect { .. } => self.end(cx, CloseReason::Local),
            _ => {}
        }
    }
}

impl Default for Codec {
    fn default() -> Self {
        Self::fresh(CodecOptions::default())
    }
}

/// A clone has the same options, and is for a new connection.
impl Clone for Codec {
    fn clone(&self) -> Self {
        Self::fresh(self.options.clone())
    }
}

impl Handler for Codec {
    fn name(&self) -> Cow<'static, str> {
        "mqtt".into()
    }

    fn interests(&self) -> Interests {
        Interests::DECODE | Interests::WRITE | Interests::LIFECYCLE
    }

    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.start_clock(cx);
        Ok(())
    }

    fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.on_added(cx)
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        let out_of_turn = |text: String| Err(Error::new(ErrorKind::Protocol, text));
        match self.phase {
            Phase::AwaitingConnect if input[0] != 0x10 => {
                return out_of_turn("an MQTT client has to start with CONNECT".into());
            }
            // MQTT 5 may go back and forth with AUTH before the answer.
            Phase::AwaitingAnswer if input[0] != 0xF0 => {
                self.pause = Some(cx.pause_decoding()?);
                return Ok(0);
            }
            Phase::Ended => return Ok(input.len()),
            _ => {}
        }
        let Some(frame) = next_frame(cx, input, self.options.max_packet)? else { return Ok(0) };
        let packet = Packet::parse(frame, self.version).inspect_err(|_| {
            if self.phase == Phase::AwaitingConnect && parsing::is_of_another_version(frame) {
                cx.emit([0x20, 2, 0, 1]);
            }
        })?;
        match packet {
            Packet::Connect(connect) if self.phase == Phase::AwaitingConnect => {
                (self.phase, self.version) = (Phase::AwaitingAnswer, connect.version);
                self.keepalive = connect.keepalive;
                self.peer_max_packet =
                    connect.properties.number(PropertyId::MAXIMUM_PACKET_SIZE).unwrap_or(u32::MAX);
            }
            Packet::Connect(_)
            | Packet::ConnAck { .. }
            | Packet::SubAck { .. }
            | Packet::UnsubAck { .. }
            | Packet::PingResp => {
                return out_of_turn(format!("an MQTT client sent {} out of turn", packet.name()));
            }
            Packet::PingReq => {
                cx.emit(writing::PINGRESP);
                return Ok(frame.len());
            }
            Packet::Disconnect { .. } => {
                self.phase = Phase::Ended;
                cx.end_input();
            }
            _ => {}
        }
        cx.pass(Frame { bytes: frame.to_vec(), version: self.version }.into_object());
        Ok(frame.len())
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let unencodable = |text: String| Error::new(ErrorKind::Unencodable, text);
        let object = message.object();
        // A binding whose write cannot fail hands over why its packet could not be made.
        if let Some(error) = object.and_then(Object::get::<Error>) {
            return Err(unencodable(error.to_string()));
        }
        let frame = object.and_then(Object::get::<Frame>);
        let frame = frame.ok_or_else(|| unencodable(format!("{message:?} is no MQTT packet")))?;
        let packet = Packet::parse(&frame.bytes, frame.version)?;
        match (self.phase, &packet) {
            (Phase::Ended, _) => return Ok(()),
            (Phase::AwaitingAnswer, Packet::ConnAck { .. } | Packet::Auth { .. }) => {}
            (Phase::Accepted, other) if other.type_number() > 2 => {}
            _ => {
                return Err(unencodable(format!(
                    "{} is out of turn: one CONNACK answers CONNECT",
                    packet.name()
                )));
            }
        }
        let bytes = match frame.version == self.version {
            true => Cow::from(&frame.bytes),
            false => packet.to_bytes(self.version).map_err(|error| unencodable(error.to_string()))?.into(),
        };
        if bytes.len() > self.peer_max_packet as usize {
            let (size, limit) = (bytes.len(), self.peer_max_packet);
            // MQTT has a server skip such a packet, and go on.
            cx.report(unencodable(format!(
                "skipped a packet of {size} bytes for a client that takes {limit}"
            )));
        } else if self.version == Version::V5 || !matches!(packet, Packet::Disconnect { .. }) {
            cx.emit(&bytes[..]);
        }
        self.note_written(cx, &packet);
        Ok(())
    }

    fn on_wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let (left, reason) = match (self.deadline, self.longest_silence()) {
            (Some(deadline), _) => (deadline.saturating_duration_since(cx.now()), CloseReason::LoginTimeout),
            (None, Some(longest)) if self.phase == Phase::Accepted => {
                (longest.saturating_sub(cx.idle_times().read), CloseReason::Idle)
            }
            _ => return Ok(()),
        };
        if left.is_zero() {
            let _ = cx.channel().abort_with(reason);
        } else {
            cx.wake_after(left);
        }
        Ok(())
    }
}
