//! Edits a channel's handlers.

use std::ffi::{c_char, c_void};

use ferrule::{Handler, Pipeline, Place, Result};

use crate::boundary::{CText, ferrule_name_fn, guard, put_text, unknown, visit_names};
use crate::channel::ferrule_channel;
use crate::error::call_fallible;
use crate::handler::CHandler;
use crate::handler_table::{Table, ferrule_handler};
use crate::status::ferrule_status;
use crate::user_data::UserData;

/// A channel's handlers, from the head, which is next to the socket, to the tail. It needs no release, and
/// lasts as long as its channel. An edit is checked at the call and takes effect before the next message.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_pipeline {
    pub channel: ferrule_channel,
}

impl ferrule_pipeline {
    fn get(self) -> Result<Pipeline> {
        Ok(self.channel.get()?.pipeline())
    }

    pub(crate) fn insert(self, place: Option<&ferrule_place>, handler: impl Handler) -> Result<()> {
        let (position, name) = match place {
            Some(place) => (place.position()?, place.name.optional("name")?),
            None => (Place::Last, None),
        };
        self.get()?.insert(position, name, Box::new(handler)).map(drop)
    }
}

/// One of FERRULE_LAST, FERRULE_FIRST, FERRULE_BEFORE, FERRULE_AFTER and FERRULE_INSTEAD_OF.
pub type ferrule_position = i32;

/// At the tail.
pub const FERRULE_LAST: ferrule_position = 0;
/// At the head.
pub const FERRULE_FIRST: ferrule_position = 1;
/// On the head's side of the anchor.
pub const FERRULE_BEFORE: ferrule_position = 2;
/// On the tail's side of the anchor.
pub const FERRULE_AFTER: ferrule_position = 3;
/// In the anchor's place, which removes it. A decoder takes over the bytes that it had not decoded.
pub const FERRULE_INSTEAD_OF: ferrule_position = 4;

/// Where a handler goes, and under which name. NULL, like all zeroes, means last under its own name.
#[repr(C)]
pub struct ferrule_place {
    pub position: ferrule_position,
    /// The name of the handler that the position refers to, if it refers to one.
    pub anchor: CText,
    /// A name that is free, or NULL for the handler's own, numbered if that is taken.
    pub name: CText,
}

impl ferrule_place {
    fn position(&self) -> Result<Place<'_>> {
        let anchor = || self.anchor.get("anchor");
        match self.position {
            FERRULE_LAST => Ok(Place::Last),
            FERRULE_FIRST => Ok(Place::First),
            FERRULE_BEFORE => anchor().map(Place::Before),
            FERRULE_AFTER => anchor().map(Place::After),
            FERRULE_INSTEAD_OF => anchor().map(Place::InsteadOf),
            other => Err(unknown("ferrule_position", other)),
        }
    }
}

/// Adds a new connection's handlers. Any status but FERRULE_OK closes that connection only.
pub type ferrule_setup_fn =
    Option<extern "C" fn(pipeline: ferrule_pipeline, user: *mut c_void) -> ferrule_status>;

pub(crate) fn set_up(
    setup: extern "C" fn(ferrule_pipeline, *mut c_void) -> ferrule_status,
    pipeline: &Pipeline,
    user: *mut c_void,
) -> Result<()> {
    call_fallible("the pipeline's set-up", || {
        setup(ferrule_pipeline { channel: pipeline.channel().into() }, user)
    })
}

/// Adds a handler at the tail. The table is copied. `state` goes to each callback, and last to the table's
/// `destroy`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add(
    pipeline: ferrule_pipeline,
    handler: *const ferrule_handler,
    state: *mut c_void,
) -> ferrule_status {
    // SAFETY: the two calls have one contract.
    unsafe { ferrule_pipeline_insert(pipeline, None, handler, state) }
}

/// Like ferrule_pipeline_add(), at any place and under any name. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_insert(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    handler: *const ferrule_handler,
    state: *mut c_void,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes a struct that starts with its size.
        let table = unsafe { Table::intern(handler) }?;
        UserData::hand_over(state, table.callbacks.destroy, |state| {
            pipeline.insert(place, CHandler { table, state })
        })
    })
}

/// Like ferrule_pipeline_add(), in the named handler's place and under the same name. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_replace(
    pipeline: ferrule_pipeline,
    name: CText,
    handler: *const ferrule_handler,
    state: *mut c_void,
) -> ferrule_status {
    let place = ferrule_place { position: FERRULE_INSTEAD_OF, anchor: name, name };
    // SAFETY: the two calls have one contract.
    unsafe { ferrule_pipeline_insert(pipeline, Some(&place), handler, state) }
}

/// Removes the named handler, whose state is destroyed on the loop. A decoder's undecoded bytes go on to
/// the next handler. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_pipeline_remove(pipeline: ferrule_pipeline, name: CText) -> ferrule_status {
    guard(|| pipeline.get()?.remove(name.get("name")?))
}

/// Calls `visit` with each handler's name, from head to tail, before it returns; `user` is borrowed.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_pipeline_names(
    pipeline: ferrule_pipeline,
    visit: ferrule_name_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| visit_names(pipeline.get()?.names()?, visit, user))
}

/// Copies a line that shows the handlers' order into `text`. If it is cut short, the status is
/// FERRULE_ERROR_CAPACITY. `needed`, unless NULL, gets the size that holds it and its NUL. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_dump(
    pipeline: ferrule_pipeline,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    // SAFETY: C passes an array of that capacity.
    guard(|| unsafe { put_text(&pipeline.get()?.to_string(), text, capacity, needed) })
}
