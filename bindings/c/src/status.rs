//! Status codes and their names.

use std::ffi::{CStr, c_char};

use ferrule::{ErrorKind, Result};

use crate::boundary::invalid;

/// FERRULE_OK, FERRULE_PENDING or one of FERRULE_ERROR_*, which are negative.
pub type ferrule_status = i32;

/// Success.
pub const FERRULE_OK: ferrule_status = 0;
/// Only from ferrule_promise_result(): the promise has not ended yet.
pub const FERRULE_PENDING: ferrule_status = 1;
/// An argument or option is NULL or out of range; the message names it.
pub const FERRULE_ERROR_INVALID_ARGUMENT: ferrule_status = -1;
/// The handle was released, or never existed.
pub const FERRULE_ERROR_INVALID_HANDLE: ferrule_status = -2;
/// The channel, listener or engine is closing or closed.
pub const FERRULE_ERROR_CLOSED: ferrule_status = -3;
/// A system call failed; see ferrule_last_errno().
pub const FERRULE_ERROR_IO: ferrule_status = -4;
/// A host name has no address.
pub const FERRULE_ERROR_RESOLVE: ferrule_status = -5;
/// The time allowed ran out.
pub const FERRULE_ERROR_TIMED_OUT: ferrule_status = -6;
/// The work was cancelled, or whoever had to complete it went away.
pub const FERRULE_ERROR_CANCELLED: ferrule_status = -7;
/// A call that waits was made on a loop's thread.
pub const FERRULE_ERROR_WOULD_DEADLOCK: ferrule_status = -8;
/// The peer takes bytes too slowly, so the channel was closed.
pub const FERRULE_ERROR_SLOW_CONSUMER: ferrule_status = -9;
/// A frame is longer than its limit.
pub const FERRULE_ERROR_FRAME_TOO_LONG: ferrule_status = -10;
/// A frame cannot be decoded.
pub const FERRULE_ERROR_CORRUPT_FRAME: ferrule_status = -11;
/// The input ended inside a frame.
pub const FERRULE_ERROR_TRUNCATED_FRAME: ferrule_status = -12;
/// A message cannot be encoded, or reached the socket as an object.
pub const FERRULE_ERROR_UNENCODABLE: ferrule_status = -13;
/// There is no such handler, key or message.
pub const FERRULE_ERROR_NOT_FOUND: ferrule_status = -14;
/// An index or length lies outside a buffer.
pub const FERRULE_ERROR_OUT_OF_BOUNDS: ferrule_status = -15;
/// A buffer's maximum capacity, or another limit on memory, would be passed.
pub const FERRULE_ERROR_CAPACITY: ferrule_status = -16;
/// The user's code failed.
pub const FERRULE_ERROR_HANDLER: ferrule_status = -17;
/// The handle was inherited through fork().
pub const FERRULE_ERROR_FORKED: ferrule_status = -18;
/// Nothing of the message or request was sent, and it never will be.
pub const FERRULE_ERROR_NOT_SENT: ferrule_status = -19;
/// The request may have reached the peer, and no reply came.
pub const FERRULE_ERROR_OUTCOME_UNKNOWN: ferrule_status = -20;
/// A queue or a quota is full, so the work was refused. It may succeed later.
pub const FERRULE_ERROR_OVERLOADED: ferrule_status = -21;
/// The peer broke its protocol's rules, or refused a handshake.
pub const FERRULE_ERROR_PROTOCOL: ferrule_status = -22;
/// A certificate or key was refused, or TLS failed; the message names the cause.
pub const FERRULE_ERROR_TLS: ferrule_status = -23;

macro_rules! statuses {
    ($($kind:ident = $status:ident, $name:literal;)*) => {
        pub(crate) fn status_of(kind: ErrorKind) -> ferrule_status {
            match kind {
                $(ErrorKind::$kind => $status,)*
            }
        }

        fn describe(status: ferrule_status) -> Option<(ErrorKind, &'static CStr)> {
            match status {
                $($status => Some((ErrorKind::$kind, $name)),)*
                _ => None,
            }
        }
    };
}
statuses! {
    InvalidArgument = FERRULE_ERROR_INVALID_ARGUMENT, c"invalid_argument";
    InvalidHandle = FERRULE_ERROR_INVALID_HANDLE, c"invalid_handle";
    Closed = FERRULE_ERROR_CLOSED, c"closed";
    Io = FERRULE_ERROR_IO, c"io";
    Resolve = FERRULE_ERROR_RESOLVE, c"resolve";
    TimedOut = FERRULE_ERROR_TIMED_OUT, c"timed_out";
    Cancelled = FERRULE_ERROR_CANCELLED, c"cancelled";
    WouldDeadlock = FERRULE_ERROR_WOULD_DEADLOCK, c"would_deadlock";
    SlowConsumer = FERRULE_ERROR_SLOW_CONSUMER, c"slow_consumer";
    FrameTooLong = FERRULE_ERROR_FRAME_TOO_LONG, c"frame_too_long";
    CorruptFrame = FERRULE_ERROR_CORRUPT_FRAME, c"corrupt_frame";
    TruncatedFrame = FERRULE_ERROR_TRUNCATED_FRAME, c"truncated_frame";
    Unencodable = FERRULE_ERROR_UNENCODABLE, c"unencodable";
    NotFound = FERRULE_ERROR_NOT_FOUND, c"not_found";
    OutOfBounds = FERRULE_ERROR_OUT_OF_BOUNDS, c"out_of_bounds";
    Capacity = FERRULE_ERROR_CAPACITY, c"capacity";
    Handler = FERRULE_ERROR_HANDLER, c"handler";
    Forked = FERRULE_ERROR_FORKED, c"forked";
    NotSent = FERRULE_ERROR_NOT_SENT, c"not_sent";
    OutcomeUnknown = FERRULE_ERROR_OUTCOME_UNKNOWN, c"outcome_unknown";
    Overloaded = FERRULE_ERROR_OVERLOADED, c"overloaded";
    Protocol = FERRULE_ERROR_PROTOCOL, c"protocol";
    Tls = FERRULE_ERROR_TLS, c"tls";
}

pub(crate) fn kind_of(status: ferrule_status) -> Result<ErrorKind> {
    let (kind, _) =
        describe(status).ok_or_else(|| invalid(format_args!("{status} is not an error status")))?;
    Ok(kind)
}

/// The status's name, such as "timed_out", or "unknown". The string is static. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_status_name(status: ferrule_status) -> *const c_char {
    match status {
        FERRULE_OK => c"ok",
        FERRULE_PENDING => c"pending",
        _ => describe(status).map_or(c"unknown", |(_, name)| name),
    }
    .as_ptr()
}
