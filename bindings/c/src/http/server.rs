//! The HTTP server's options, and adding it.

use ferrule::protocol::http::{Server, ServerOptions};

use crate::boundary::{ferrule_millis, guard};
use crate::mirror::{fill_defaults, mirror, read_options};
use crate::pipeline::{ferrule_pipeline, ferrule_place};
use crate::status::ferrule_status;

/// The options of an HTTP server. Start from ferrule_http_server_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_http_server_options {
    pub size: usize,
    /// The longest request line and headers together; more gets 414 or 431. Default 64 KiB.
    pub max_head: u64,
    /// The longest body to gather; more gets 413. Default 16 MiB.
    pub max_body: u64,
    /// Reading pauses while this many requests wait for their responses. Default 128.
    pub max_outstanding: u64,
    /// Whether a request is passed on as soon as its head has come, followed by the pieces of its body, of
    /// any length, and a message that ferrule_message_is_http_body_end() knows. Default off.
    pub stream_bodies: bool,
    /// How long a head may take, from the connect or from its first byte. Default 10 s.
    pub head_timeout: ferrule_millis,
    /// How long the peer may be silent in the middle of a body. Default 30 s.
    pub body_timeout: ferrule_millis,
    /// How long a connection is kept after its last response. Default 75 s.
    pub idle_timeout: ferrule_millis,
}
mirror!(
    ferrule_http_server_options = ServerOptions {
        max_head,
        max_body,
        max_outstanding,
        stream_bodies,
        head_timeout,
        body_timeout,
        idle_timeout
    }
);

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_http_server_defaults(
    options: *mut ferrule_http_server_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "http", which passes on each request; see ferrule_message_http_request(). NULL means last for
/// `place`, and the defaults for `options`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_http_server(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    options: *const ferrule_http_server_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| pipeline.insert(place, Server::new(unsafe { read_options(options) }?)?))
}
