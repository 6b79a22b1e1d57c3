//! Close codes: the peer's, the user's, and those for a peer that breaks the rules.

use std::sync::Arc;

use super::frame::LONGEST_SHORT;
use crate::options::invalid;
use crate::{Channel, CloseReason, Error, ErrorKind, Result};

const NORMAL: u16 = 1000;
const GOING_AWAY: u16 = 1001;
const PROTOCOL_ERROR: u16 = 1002;
const NO_CODE: u16 = 1005;
const NO_FRAME: u16 = 1006;
const INVALID_PAYLOAD: u16 = 1007;
const POLICY_VIOLATION: u16 = 1008;
const TOO_BIG: u16 = 1009;
const INTERNAL_ERROR: u16 = 1011;

const LONGEST_REASON: usize = LONGEST_SHORT - size_of::<u16>();

/// What a Close frame says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Close {
    /// 1005 if the frame had no code, and 1006 if there was no frame.
    pub code: u16,
    /// Often empty. A peer's reason is the peer's own text.
    pub reason: String,
}

/// The peer's Close frame, as an extension of the channel.
pub(super) struct PeerClose(pub(super) Close);

/// What ours is to say.
pub(super) struct OwnClose(pub(super) Close);

/// Like [`Channel::close`], with a code and a reason of at most 123 bytes for the peer.
///
/// The code is from 1000 to 1003, 1007 to 1014, or 3000 to 4999.
pub fn close(channel: &Channel, code: u16, reason: &str) -> Result<()> {
    if !may_be_sent(code) {
        let text = format!("a close code is from 1000 to 1003, 1007 to 1014 or 3000 to 4999, not {code}");
        return Err(invalid(text));
    }
    if reason.len() > LONGEST_REASON {
        return Err(invalid(format!(
            "a close reason has at most {LONGEST_REASON} bytes, not {}",
            reason.len()
        )));
    }
    if !reason.is_empty() && channel.is_open() {
        channel.set_extension(Arc::new(OwnClose(Close::new(code, reason))));
    }
    channel.close_with(CloseReason::User(code.into()))
}

/// What the peer said as it closed. `None` while the channel is open and the peer has said nothing.
pub fn peer_close(channel: &Channel) -> Option<Close> {
    // In this order, since the frame may come between the two.
    let has_closed = channel.close_reason().is_some();
    let said = channel.extension::<PeerClose>().map(|it| it.0.clone());
    said.or_else(|| has_closed.then(|| Close::new(NO_FRAME, "")))
}

fn may_be_sent(code: u16) -> bool {
    matches!(code, 1000..=1003 | 1007..=1014 | 3000..=4999)
}

impl Close {
    pub(super) fn new(code: u16, reason: &str) -> Self {
        Self { code, reason: reason[..reason.floor_char_boundary(LONGEST_REASON)].to_owned() }
    }

    pub(super) fn parse(payload: &[u8]) -> Result<Self, Fault> {
        let (code, reason) = match payload {
            [] => return Ok(Self::new(NO_CODE, "")),
            [_] => return Err(Fault::protocol("a Close frame has half a code")),
            [high, low, reason @ ..] => (u16::from_be_bytes([*high, *low]), reason),
        };
        if !may_be_sent(code) {
            return Err(Fault::protocol(format!("a Close frame has the code {code}, which is not allowed")));
        }
        let reason = str::from_utf8(reason).map_err(|_| Fault::payload("a close reason is not UTF-8"))?;
        Ok(Self::new(code, reason))
    }

    pub(super) fn to_payload(&self) -> Vec<u8> {
        if self.code == NO_CODE {
            Vec::new()
        } else {
            [&self.code.to_be_bytes(), self.reason.as_bytes()].concat()
        }
    }

    /// What to tell the peer of a channel that closes for `reason`. A handler's error stays our secret.
    pub(super) fn for_reason(channel: &Channel, reason: Option<&CloseReason>) -> Self {
        use CloseReason::*;
        let code = match reason {
            Some(User(code)) => u16::try_from(*code).ok().filter(|code| may_be_sent(*code)).unwrap_or(NORMAL),
            None | Some(Local | PeerClosed) => peer_close(channel).map_or(NORMAL, |peer| peer.code),
            Some(EngineStopped | Drained | Idle) => GOING_AWAY,
            Some(Refused | Replaced | LoginTimeout | OverQuota | SlowConsumer) => POLICY_VIOLATION,
            Some(_) => INTERNAL_ERROR,
        };
        let own = channel.extension::<OwnClose>().map(|it| it.0.clone());
        own.filter(|own| own.code == code).unwrap_or_else(|| Self::new(code, ""))
    }
}

/// An error in the input, with the code that the peer is told.
pub(super) struct Fault {
    pub(super) code: u16,
    pub(super) error: Error,
}

impl Fault {
    #[cold]
    pub(super) fn protocol(text: impl Into<String>) -> Self {
        Self { code: PROTOCOL_ERROR, error: Error::new(ErrorKind::CorruptFrame, text) }
    }

    #[cold]
    pub(super) fn payload(text: impl Into<String>) -> Self {
        Self { code: INVALID_PAYLOAD, error: Error::new(ErrorKind::CorruptFrame, text) }
    }

    #[cold]
    pub(super) fn too_long(max_message: usize) -> Self {
        let text = format!("a message is longer than max_message, which is {max_message} bytes");
        Self { code: TOO_BIG, error: Error::new(ErrorKind::FrameTooLong, text) }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { code: INTERNAL_ERROR, error }
    }
}
