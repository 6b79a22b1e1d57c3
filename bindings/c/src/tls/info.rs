//! What a handshake has agreed, and who the peer is.

use std::ffi::{c_char, c_void};

use ferrule::buffer::Buffer;
use ferrule::protocol::tls::TlsInfo;
use ferrule::{Message, Result};

use super::settings::{ferrule_tls_version, version_to_c};
use crate::boundary::{char_array, ferrule_name_fn, guard, not_found, produce, put_text, visit_names};
use crate::buffer::ferrule_buffer;
use crate::channel::ferrule_channel;
use crate::growing::fill_struct;
use crate::status::ferrule_status;

/// The outcome of a channel's TLS handshake.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_tls_info {
    pub size: usize,
    pub version: ferrule_tls_version,
    /// Whether an earlier session was resumed.
    pub is_resumed: bool,
    /// Whether the peer has sent close_notify. If its input has ended without, it may have been cut short.
    pub peer_closed_cleanly: bool,
    /// How many certificates the peer sent; 0 for an anonymous client.
    pub peer_certificates: usize,
    /// The cipher suite, such as "TLS13_AES_256_GCM_SHA384".
    pub cipher: [c_char; 64],
    /// The application protocol; empty unless both sides named one.
    pub alpn: [c_char; 256],
    /// On a server, the name that the client asked for, if any. On a client, what the server had to have.
    pub server_name: [c_char; 256],
}

fn info_of(channel: ferrule_channel) -> Result<TlsInfo> {
    found("has finished no TLS handshake", TlsInfo::of(&channel.get()?))
}

fn found<T>(fault: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| not_found(format_args!("the channel {fault}")))
}

/// C would stop reading at a NUL, and so take `admin\0x` for `admin`.
fn without_nul(name: String) -> String {
    name.replace('\0', "\\0")
}

/// Fills `info`, whose sizeof is `size`. FERRULE_ERROR_NOT_FOUND until a TLS handshake is done. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_channel_tls_info(
    channel: ferrule_channel,
    info: *mut ferrule_tls_info,
    size: usize,
) -> ferrule_status {
    let convert = |info: TlsInfo| ferrule_tls_info {
        size,
        version: version_to_c(info.version()),
        is_resumed: info.is_resumed(),
        peer_closed_cleanly: info.peer_closed_cleanly(),
        peer_certificates: info.peer_chain().len(),
        cipher: char_array(info.cipher()),
        alpn: char_array(info.alpn().unwrap_or_default()),
        server_name: char_array(info.server_name().unwrap_or_default()),
    };
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("info", info, size, || info_of(channel).map(convert)) }
}

/// Copies the subject of the peer's certificate into `text`, as in "CN=alice,O=Example", or gives
/// FERRULE_ERROR_NOT_FOUND. If it is cut short, the status is FERRULE_ERROR_CAPACITY. `needed`, unless NULL,
/// gets the size that holds it and its NUL. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_channel_tls_peer_subject(
    channel: ferrule_channel,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    guard(|| {
        let subject = found("has a peer with no certificate", info_of(channel)?.peer_subject())?;
        // SAFETY: C passes an array of that capacity.
        unsafe { put_text(&without_nul(subject), text, capacity, needed) }
    })
}

/// Like ferrule_channel_tls_peer_subject(), for the common name (CN) alone. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_channel_tls_peer_common_name(
    channel: ferrule_channel,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    guard(|| {
        let name = found("has a peer with no common name", info_of(channel)?.peer_common_name())?;
        // SAFETY: C passes an array of that capacity.
        unsafe { put_text(&without_nul(name), text, capacity, needed) }
    })
}

/// Calls `visit` with each alternative name in the peer's certificate before it returns; `user` is
/// borrowed. Each starts with "DNS:", "IP:", "URI:" or "email:". Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_tls_peer_names(
    channel: ferrule_channel,
    visit: ferrule_name_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| visit_names(info_of(channel)?.peer_names(), visit, user))
}

/// A new buffer with one of the peer's certificates in DER, or FERRULE_ERROR_NOT_FOUND. Index 0 is its own.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_tls_peer_certificate(
    channel: ferrule_channel,
    index: usize,
    der: Option<&mut ferrule_buffer>,
) -> ferrule_status {
    produce("der", der, || {
        let info = info_of(channel)?;
        let der = found("has a peer with fewer certificates", info.peer_chain().nth(index))?;
        Buffer::try_copy_from(der).map(ferrule_buffer::new)
    })
}

/// Whether this user event says that TLS, added to an open channel, has finished its handshake. False for
/// NULL. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_message_is_tls_info(event: Option<&Message<'_>>) -> bool {
    event.and_then(|it| it.object()?.get::<TlsInfo>()).is_some()
}
