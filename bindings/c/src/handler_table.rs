//! A C handler's callbacks, copied once and shared by every connection that uses them.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{iter, ptr};

use ferrule::{Interests, Message, Result};

use crate::boundary::{CText, ferrule_bytes, invalid, required};
use crate::close_reason::ferrule_close_reason;
use crate::ctx::ferrule_ctx;
use crate::error::ferrule_error;
use crate::growing::{read_struct, zero_by_default};
use crate::user_data::ferrule_destructor;

/// A callback that brings nothing but its context: an event, or a timer.
pub type ferrule_ctx_fn = Option<extern "C" fn(ctx: &mut ferrule_ctx<'_, '_>, state: *mut c_void)>;

/// A callback that borrows a message until it returns.
pub type ferrule_message_fn =
    Option<extern "C" fn(ctx: &mut ferrule_ctx<'_, '_>, message: &Message<'_>, state: *mut c_void)>;

/// A handler's flag: on_write gets a file as it is, and not its bytes in pieces; see ferrule_message_file().
pub const FERRULE_HANDLER_WANTS_FILES: u64 = 1;

/// A handler, decoder or encoder. An event whose callback is NULL goes by at no cost.
///
/// Callbacks run on the channel's loop, one at a time, and are never entered again while they run.
/// Messages, user events, errors and writes go on only if their callback hands them on; every other event
/// reaches each handler. To fail, call ferrule_ctx_fail() and return.
///
/// Ferrule keeps one copy of each distinct table for the life of the process, so a name that differs for
/// each connection belongs in a ferrule_place.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
// Two addresses for one function only cost a second copy of the table.
#[allow(unpredictable_function_pointer_comparisons)]
pub struct ferrule_handler {
    /// sizeof(ferrule_handler).
    pub size: usize,
    /// The name to use when it is added without one. NULL means "handler".
    pub name: CText,
    /// Frees the state, after every other callback.
    pub destroy: ferrule_destructor,
    /// Makes this a decoder: bytes come here as a stream, and only objects go to on_message. If `input`
    /// starts with a whole message, pass that on and return how many bytes it took. Otherwise return 0, to
    /// be called again when there are more. A decoder's failure always closes the channel.
    pub decode: Option<
        extern "C" fn(ctx: &mut ferrule_ctx<'_, '_>, input: ferrule_bytes, state: *mut c_void) -> usize,
    >,
    /// A message has arrived.
    pub on_message: ferrule_message_fn,
    /// Makes this an encoder: a message is on its way out. Write it, or what it becomes.
    pub on_write: ferrule_message_fn,
    /// A user event has arrived, as a message that holds an object. ferrule_ctx_fire() hands it on.
    pub on_event: ferrule_message_fn,
    /// This handler or one before it has failed. Returning takes the error, unless the callback calls
    /// ferrule_ctx_pass_error(). An error that nobody takes is logged and closes the channel.
    pub on_error:
        Option<extern "C" fn(ctx: &mut ferrule_ctx<'_, '_>, error: &ferrule_error, state: *mut c_void)>,
    /// The handler has joined the pipeline.
    pub on_added: ferrule_ctx_fn,
    /// The channel is connected. A handler that is added later does not hear this.
    pub on_open: ferrule_ctx_fn,
    /// No more messages come for now.
    pub on_read_complete: ferrule_ctx_fn,
    /// The backlog has passed high_water_mark, or fallen back to low_water_mark.
    pub on_writability:
        Option<extern "C" fn(ctx: &mut ferrule_ctx<'_, '_>, writable: bool, state: *mut c_void)>,
    /// The peer has ended its side, and every message before that has been delivered.
    pub on_input_closed: ferrule_ctx_fn,
    /// A flush: write whatever is being held back. Runs from tail to head.
    pub on_flush: ferrule_ctx_fn,
    /// The output is about to end: the last chance to write. Runs from tail to head.
    pub on_closing: ferrule_ctx_fn,
    /// The channel has closed; its user data can still be read. `error` is the one behind that, or NULL.
    pub on_closed: Option<
        extern "C" fn(
            ctx: &mut ferrule_ctx<'_, '_>,
            reason: ferrule_close_reason,
            error: Option<&ferrule_error>,
            state: *mut c_void,
        ),
    >,
    /// The handler has left the pipeline, by an edit or because the channel closed.
    pub on_removed: ferrule_ctx_fn,
    /// The channel takes no new messages, and closes once its labelled holds have ended: the time to say
    /// goodbye.
    pub on_draining: ferrule_ctx_fn,
    /// 0, or FERRULE_HANDLER_WANTS_FILES.
    pub flags: u64,
}

zero_by_default!(ferrule_handler);

impl ferrule_handler {
    fn interests(&self) -> Interests {
        let plain = [
            self.on_added,
            self.on_open,
            self.on_input_closed,
            self.on_flush,
            self.on_closing,
            self.on_removed,
            self.on_draining,
        ];
        let lifecycle =
            plain.iter().any(Option::is_some) || self.on_writability.is_some() || self.on_closed.is_some();
        [
            (Interests::DECODE, self.decode.is_some()),
            (Interests::MESSAGE, self.on_message.is_some()),
            (Interests::WRITE, self.on_write.is_some()),
            (Interests::FILES, self.on_write.is_some() && self.flags & FERRULE_HANDLER_WANTS_FILES != 0),
            (Interests::READ_COMPLETE, self.on_read_complete.is_some()),
            (Interests::EVENT, self.on_event.is_some()),
            (Interests::ERROR, self.on_error.is_some()),
            (Interests::LIFECYCLE, lifecycle),
        ]
        .into_iter()
        .filter_map(|(interest, wanted)| wanted.then_some(interest))
        .collect()
    }
}

pub(crate) struct Table {
    pub(crate) callbacks: ferrule_handler,
    pub(crate) name: Box<str>,
    pub(crate) interests: Interests,
    older: *mut Table,
}

// SAFETY: a published table never changes, and its pointers lead only to code and to other tables.
unsafe impl Sync for Table {}

/// A list that only grows. It needs no lock, which a forked child could inherit while it is held.
static NEWEST: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());

impl Table {
    /// The shared copy of `handler`.
    ///
    /// # Safety
    /// As for [`read_struct`].
    pub(crate) unsafe fn intern(handler: *const ferrule_handler) -> Result<&'static Self> {
        // SAFETY: the caller's promise.
        let given = required("handler", unsafe { read_struct("handler", handler) }?)?;
        let name = given.name.optional("the handler's name")?.unwrap_or("handler");
        if name.is_empty() {
            return Err(invalid("the handler's name must not be empty"));
        }
        if given.flags & !FERRULE_HANDLER_WANTS_FILES != 0 {
            return Err(invalid(format_args!("the handler's flags {:#x} have an unknown one", given.flags)));
        }
        let callbacks = ferrule_handler { size: 0, name: CText::NULL, ..given };
        loop {
            let newest = NEWEST.load(Ordering::Acquire);
            let mut known = iter::successors(Self::published(newest), |it| Self::published(it.older));
            if let Some(table) = known.find(|it| it.callbacks == callbacks && *it.name == *name) {
                return Ok(table);
            }
            let table =
                Self { callbacks, name: name.into(), interests: callbacks.interests(), older: newest };
            let fresh = Box::into_raw(Box::new(table));
            if NEWEST.compare_exchange(newest, fresh, Ordering::Release, Ordering::Relaxed).is_err() {
                // SAFETY: another thread came first, so nobody else has seen `fresh`.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }

    fn published(link: *mut Self) -> Option<&'static Self> {
        // SAFETY: links are null, or come from boxes that are never freed or changed.
        unsafe { link.as_ref() }
    }
}
