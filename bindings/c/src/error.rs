//! Errors as C sees them, and each thread's last one.

use std::cell::{OnceCell, RefCell};
use std::ffi::{CString, c_char, c_int};
use std::ptr;

use ferrule::{Error, Result};

use crate::boundary::{CText, c_string, guard};
use crate::status::{FERRULE_ERROR_INVALID_ARGUMENT, FERRULE_OK, ferrule_status, kind_of, status_of};

/// A failure with its details. Always borrowed: from a callback, or from ferrule_last_error().
pub struct ferrule_error {
    pub(crate) error: Error,
    message: OnceCell<CString>,
}

impl From<&Error> for ferrule_error {
    fn from(error: &Error) -> Self {
        Self { error: error.clone(), message: OnceCell::new() }
    }
}

thread_local! {
    static LAST: RefCell<Option<ferrule_error>> = const { RefCell::new(None) };
}

fn replace_last(error: Option<ferrule_error>) -> Option<ferrule_error> {
    // A thread that is exiting may have no storage left, and then gets the status alone.
    LAST.try_with(|last| last.replace(error)).ok().flatten()
}

#[cold]
#[inline(never)]
pub(crate) fn remember(error: Error) -> ferrule_status {
    replace_last(Some((&error).into()));
    status_of(error.kind())
}

/// An error that the user has described.
pub(crate) fn from_user(status: ferrule_status, message: CText) -> Result<Error> {
    Ok(Error::new(kind_of(status)?, message.get("message")?))
}

/// Runs a callback that returns a status. If it passes on that of a failed call, the details go with it.
pub(crate) fn call_fallible(what: &str, callback: impl FnOnce() -> ferrule_status) -> Result<()> {
    replace_last(None);
    let status = callback();
    if status == FERRULE_OK {
        return Ok(());
    }
    let last = replace_last(None).map(|it| it.error).filter(|it| status_of(it.kind()) == status);
    Err(last.unwrap_or_else(|| {
        let message = format!("{what} returned status {status}");
        kind_of(status).map_or_else(|_| Error::handler(&message), |kind| Error::new(kind, &message))
    }))
}

/// Why this thread's last failed call failed, or NULL. Ask straight after that call: the error is
/// borrowed only until the thread's next call that returns a status. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_last_error() -> *const ferrule_error {
    LAST.try_with(|last| last.borrow().as_ref().map_or(ptr::null(), ptr::from_ref)).unwrap_or(ptr::null())
}

/// The message of ferrule_last_error(), borrowed for as long; "" if there is none. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_last_error_message() -> *const c_char {
    LAST.try_with(|last| ferrule_error_message(last.borrow().as_ref())).unwrap_or(c"".as_ptr())
}

/// The errno of ferrule_last_error(), or 0. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_last_errno() -> c_int {
    LAST.try_with(|last| ferrule_error_errno(last.borrow().as_ref())).unwrap_or(0)
}

/// Makes this the thread's last error, with a copy of `message`, and returns `status`, which is one of
/// FERRULE_ERROR_*. A set-up that returns the result fails with that message. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_set_last_error(status: ferrule_status, message: CText) -> ferrule_status {
    guard(|| Err(from_user(status, message)?))
}

/// What went wrong; FERRULE_ERROR_INVALID_ARGUMENT for NULL. The error's thread only.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_error_status(error: Option<&ferrule_error>) -> ferrule_status {
    error.map_or(FERRULE_ERROR_INVALID_ARGUMENT, |it| status_of(it.error.kind()))
}

/// The text for people, borrowed for as long as the error; "" for NULL. The error's thread only.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_error_message(error: Option<&ferrule_error>) -> *const c_char {
    error.map_or(c"", |it| it.message.get_or_init(|| c_string(it.error.message()))).as_ptr()
}

/// The errno of a failed system call, or else 0. The error's thread only.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_error_errno(error: Option<&ferrule_error>) -> c_int {
    error.and_then(|it| it.error.errno()).unwrap_or(0)
}

/// For a failed write's promise: whether the kernel had taken some of its bytes. The error's thread only.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_error_partly_sent(error: Option<&ferrule_error>) -> bool {
    error.is_some_and(|it| it.error.partly_sent())
}
