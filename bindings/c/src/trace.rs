//! The handler that logs what passes it.

use ferrule::handlers::{Trace, TraceOptions};

use crate::boundary::guard;
use crate::mirror::{fill_defaults, mirror, read_options};
use crate::pipeline::{ferrule_pipeline, ferrule_place};
use crate::status::ferrule_status;

/// The options of a trace. Start from ferrule_trace_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_trace_options {
    pub size: usize,
    /// Show the bytes of messages and the text of errors, which may hold secrets. Default false.
    pub payloads: bool,
    /// How many bytes of each message to show, up to 2048. Default 256.
    pub max_payload: u64,
}
mirror!(ferrule_trace_options = TraceOptions { payloads, max_payload });

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_trace_defaults(
    options: *mut ferrule_trace_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "trace", which logs each event that passes its place, as a warning and without a rate limit. NULL
/// means last for `place`, and the defaults for `options`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_trace(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    options: *const ferrule_trace_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| pipeline.insert(place, Trace::new(unsafe { read_options(options) }?)?))
}
