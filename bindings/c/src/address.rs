//! Addresses, as plain text.

use std::ffi::c_char;

use ferrule::Address;

use crate::boundary::char_array;

/// The address of a socket. It is a copy, with nothing to release.
#[repr(C)]
pub struct ferrule_address {
    /// "host:port", "[::1]:port" or "unix:PATH": the form that listen and connect take.
    pub text: [c_char; 272],
    /// The IP address or name, or a Unix socket's path.
    pub host: [c_char; 256],
    /// The port; 0 for a Unix socket.
    pub port: u16,
}

impl From<&Address> for ferrule_address {
    fn from(address: &Address) -> Self {
        Self {
            text: char_array(&address.to_string()),
            host: char_array(&address.host()),
            port: address.port().unwrap_or(0),
        }
    }
}
