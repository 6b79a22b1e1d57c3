//! HTTP/1.1, server and client.
//!
//! A [`Server`] passes on each [`Request`], which any thread may answer at any time; responses leave in
//! the order of the requests. A [`Client`] sends [`ClientRequest`]s over its connection.
//!
//! ```
//! use ferrule::protocol::http::{Request, Server};
//!
//! let mut test = ferrule::TestChannel::new(|pipeline| {
//!     pipeline.add(Server::default())?;
//!     pipeline.add(ferrule::on_message(|cx, message| match Request::of(message) {
//!         Some(request) => request.response(200).via(cx).send(request.path()),
//!         None => Ok(()),
//!     }))?;
//!     Ok(())
//! })?;
//! test.receive(b"GET /a%20b HTTP/1.1\r\nHost: example.com\r\n\r\n");
//! assert!(test.take_sent().ends_with(b"\r\n\r\n/a b"));
//! # Ok::<(), ferrule::Error>(())
//! ```

mod body;
mod client;
mod draft;
mod framing;
mod head;
mod headers;
mod options;
mod server;
mod start_line;
mod status;
mod syntax;

pub use body::BodyEnd;
pub use client::{Client, ClientRequest, ClientResponse};
pub use headers::Headers;
pub use options::{ClientOptions, ServerOptions};
pub use server::{Request, Response, Server};
#[cfg(feature = "websocket")]
pub(super) use syntax::is_token;

use crate::{Error, ErrorKind};

/// What is wrong with a peer's message, and the status that a server answers it with. The text never
/// quotes the message, which may hold a token.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Fault {
    status: u16,
    text: &'static str,
}

impl Fault {
    const fn new(status: u16, text: &'static str) -> Self {
        Self { status, text }
    }

    const fn malformed(text: &'static str) -> Self {
        Self::new(400, text)
    }

    /// `noun` is "request" or "response".
    #[cold]
    fn to_error(self, noun: &str) -> Error {
        let kind = match self.status {
            408 => ErrorKind::TimedOut,
            413 | 414 | 431 => ErrorKind::FrameTooLong,
            _ => ErrorKind::Protocol,
        };
        Error::new(kind, format!("an HTTP {noun} was refused: {}", self.text))
    }
}
