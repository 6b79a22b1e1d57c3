//! Takes a copy of a socket that the host has made.

use std::os::fd::RawFd;

use socket2::{Socket, Type};

use super::{Common, socket_options};
use crate::options::invalid;
use crate::sys::descriptor;
use crate::{ConnectionOptions, Error, Result};

/// Checks that `descriptor` is a stream socket in the right state before anything about it is changed.
pub(super) fn adopt(
    descriptor: RawFd,
    listens: bool,
    options: &ConnectionOptions,
    common: &Common,
) -> Result<Socket> {
    let failure = |error| Error::io(format_args!("adopt descriptor {descriptor}"), &error);
    let socket = descriptor::duplicate(descriptor, common.descriptor_floor).map_err(failure)?;
    let local = socket.local_addr().map_err(failure)?;
    if socket.r#type().map_err(failure)? != Type::STREAM || !(local.is_unix() || local.as_socket().is_some())
    {
        return Err(invalid(format!("descriptor {descriptor} is neither a TCP nor a Unix stream socket")));
    }
    match (socket.is_listener().map_err(failure)?, listens) {
        (false, true) => return Err(invalid(format!("descriptor {descriptor} is not listening"))),
        (true, false) => return Err(invalid(format!("descriptor {descriptor} is listening, not connected"))),
        (false, false) => _ = socket.peer_addr().map_err(failure)?,
        (true, true) => {}
    }
    // Unlike a new socket, this one may have it on already.
    socket.set_keepalive(false).map_err(failure)?;
    socket_options::apply(&socket, options, !local.is_unix()).map_err(failure)?;
    socket.set_nonblocking(true).map_err(failure)?;
    Ok(socket)
}
