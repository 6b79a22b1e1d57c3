//! The messages of a bound UDP channel.

use std::ffi::c_void;
use std::net::SocketAddr;

use ferrule::{Address, Datagram, Message, Object, Payload, Result};

use crate::address::ferrule_address;
use crate::boundary::{CText, bytes, ferrule_bytes, guard, invalid, produce, required};
use crate::ctx::ferrule_ctx;
use crate::object::ferrule_object;
use crate::payload::ferrule_payload;
use crate::status::ferrule_status;

fn with<T>(datagram: ferrule_payload<'_>, look: impl FnOnce(&Datagram) -> Result<T>) -> Result<T> {
    datagram.get()?.with_parts(|parts| look(Datagram::of(parts.first().unwrap_or(&Message::from("")))?))
}

/// Writes the bytes as a datagram to the sender of `datagram`, from the address that that came to. It is
/// otherwise like ferrule_ctx_write(), and fails if the message is no datagram. Only in the callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_ctx_reply(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    datagram: Option<&Message<'_>>,
    data: *const c_void,
    len: usize,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes `len` bytes that outlive the call.
        let data = unsafe { bytes("data", data, len) }?;
        required("ctx", ctx)?.cx.reply(Datagram::of(required("datagram", datagram)?)?, data)
    })
}

/// The bytes of a datagram, given as a message or an object. They are borrowed for as long as the message,
/// or until the object's release. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_datagram_bytes(
    datagram: ferrule_payload<'_>,
    bytes: Option<&mut ferrule_bytes>,
) -> ferrule_status {
    produce("bytes", bytes, || with(datagram, |it| Ok(it.bytes()[..].into())))
}

/// The peer that a datagram came from or goes to. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_datagram_address(
    datagram: ferrule_payload<'_>,
    address: Option<&mut ferrule_address>,
) -> ferrule_status {
    produce("address", address, || with(datagram, |it| Ok((&Address::Ip(it.address())).into())))
}

/// A new datagram for "IP:port" or "[IPv6]:port", with its own copy of or reference to `data`. Write it
/// with ferrule_payload_object(). Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_datagram_new(
    address: CText,
    data: ferrule_payload<'_>,
    datagram: Option<&mut ferrule_object>,
) -> ferrule_status {
    produce("datagram", datagram, || {
        let text = address.get("address")?;
        let refusal =
            |_| invalid(format_args!("a datagram's address is IP:port or [IPv6]:port, not {text:?}"));
        let address: SocketAddr = text.parse().map_err(refusal)?;
        Ok(Object::from(Datagram::new(address, data.get()?)?).into())
    })
}

/// Like ferrule_datagram_new(), for the sender of `datagram` and from the address that that came to: for a
/// reply that is written later, or with a promise. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_datagram_new_reply(
    datagram: ferrule_payload<'_>,
    data: ferrule_payload<'_>,
    reply: Option<&mut ferrule_object>,
) -> ferrule_status {
    produce("reply", reply, || with(datagram, |it| Ok(Object::from(it.make_reply(data.get()?)?).into())))
}
