//! The headers of the opening handshake, which both sides need.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha1::{Digest, Sha1};

use crate::Result;
use crate::protocol::random;

pub(super) const KEY: &str = "Sec-WebSocket-Key";
pub(super) const ACCEPT: &str = "Sec-WebSocket-Accept";
pub(super) const VERSION: &str = "Sec-WebSocket-Version";
pub(super) const PROTOCOL: &str = "Sec-WebSocket-Protocol";
pub(super) const EXTENSIONS: &str = "Sec-WebSocket-Extensions";

pub(super) const OUR_VERSION: &str = "13";

const NONCE_SIZE: usize = 16;
const KEY_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

pub(super) fn new_key() -> Result<String> {
    random::bytes::<NONCE_SIZE>().map(|nonce| BASE64_STANDARD.encode(nonce))
}

pub(super) fn is_key(key: &[u8]) -> bool {
    BASE64_STANDARD.decode(key).is_ok_and(|nonce| nonce.len() == NONCE_SIZE)
}

/// The answer which proves that the server has read `key`.
pub(super) fn accept_value(key: &[u8]) -> String {
    BASE64_STANDARD.encode(Sha1::new().chain_update(key).chain_update(KEY_SUFFIX).finalize())
}
