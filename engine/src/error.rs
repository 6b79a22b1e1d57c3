//! The one error type.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{any::Any, fmt, io};

use crate::Object;

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, named by what the caller can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// An argument or option is out of range; the message names it and its range.
    InvalidArgument,
    /// The handle was released, or never existed.
    InvalidHandle,
    /// The channel, listener or engine is closing or closed.
    Closed,
    /// A system call failed; see [`Error::errno`].
    Io,
    /// A host name has no address.
    Resolve,
    /// The time allowed ran out.
    TimedOut,
    /// The operation was cancelled, or whoever had to complete it went away.
    Cancelled,
    /// A blocking wait was called on a loop's thread.
    WouldDeadlock,
    /// The peer takes bytes too slowly, so the channel was closed.
    SlowConsumer,
    /// A frame is longer than its limit.
    FrameTooLong,
    /// A frame cannot be decoded.
    CorruptFrame,
    /// The input ended inside a frame.
    TruncatedFrame,
    /// A message cannot be encoded, or reached the socket as an object.
    Unencodable,
    /// No handler has that name.
    NotFound,
    /// An index or length lies outside a buffer.
    OutOfBounds,
    /// A buffer's maximum capacity, or another limit on memory, would be passed.
    Capacity,
    /// User code failed: it returned an error of its own, panicked or threw.
    Handler,
    /// The handle was inherited through `fork`.
    Forked,
    /// Nothing of the message or request was sent, and it never will be.
    NotSent,
    /// The request may have reached the peer, and no reply came.
    OutcomeUnknown,
    /// A queue or a quota is full, so the work was refused. It may succeed later.
    Overloaded,
    /// The peer broke its protocol's rules, or refused a handshake.
    Protocol,
    /// A certificate or key was refused, or TLS failed; the message names the cause.
    Tls,
}

/// An error with a kind and a message for people. One pointer wide and cheap to clone.
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    errno: Option<i32>,
    cause: Option<Object>,
    partly_sent: bool,
}

impl Error {
    /// An error of the given kind. An empty message gives way to the kind's name, so a log line says something.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = Some(message.into()).filter(|it| !it.is_empty());
        Self(Arc::new(Details {
            kind,
            message: message.unwrap_or_else(|| format!("{kind:?} error")),
            errno: None,
            cause: None,
            partly_sent: false,
        }))
    }

    /// An error of a handler's own.
    #[cold]
    pub fn handler(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Handler, message.to_string())
    }

    /// A failed system call; `action` says what was tried, as in "connect to 127.0.0.1:80".
    #[cold]
    pub fn io(action: impl fmt::Display, error: &io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("cannot {action}: {error}"))
            .with(|it| it.errno = error.raw_os_error())
    }

    /// Attaches the value behind the error, such as another language's exception.
    #[must_use]
    pub fn with_cause(self, cause: Object) -> Self {
        self.with(|it| it.cause = Some(cause))
    }

    pub(crate) fn without_cause(self) -> Self {
        self.with(|it| it.cause = None)
    }

    pub(crate) fn with_partly_sent(self, partly_sent: bool) -> Self {
        self.with(|it| it.partly_sent = partly_sent)
    }

    pub(crate) fn with_message(self, message: String) -> Self {
        self.with(|it| it.message = message)
    }

    fn with(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// The cause, unless a clone of this error refers to it too.
    pub(crate) fn unshared_cause(&self) -> Option<&Object> {
        self.cause().filter(|_| crate::sync::is_unshared(&self.0))
    }

    /// Whether both are clones of one error.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The text that `Display` prints.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The system's error number, for a failed system call.
    pub fn errno(&self) -> Option<i32> {
        self.0.errno
    }

    /// What [`with_cause`](Self::with_cause) attached.
    pub fn cause(&self) -> Option<&Object> {
        self.0.cause.as_ref()
    }

    /// For a failed write's promise: whether the kernel had taken some of its bytes.
    pub fn partly_sent(&self) -> bool {
        self.0.partly_sent
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind(), self.message())
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io, error.to_string()).with(|it| it.errno = error.raw_os_error())
    }
}

/// Runs user code, and turns a panic into an error.
#[inline(always)]
pub fn catch_panic<T>(code: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|payload| Err(panicked(payload)))
}

#[cold]
fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let text =
        payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    Error::handler(format_args!("panicked: {}", text.unwrap_or("no message")))
}
