//! Handlers whose callbacks run on a worker pool.

use std::ffi::c_void;

use ferrule::{Message, Offload, OffloadOptions, Result};

use crate::boundary::{ferrule_millis, guard, invalid, required};
use crate::ctx::ferrule_ctx;
use crate::error::call_fallible;
use crate::growing::{read_struct, zero_by_default};
use crate::handler::CHandler;
use crate::handler_table::{Table, ferrule_handler, ferrule_message_fn};
use crate::mirror::{fill_defaults, mirror, read_options};
use crate::pipeline::{ferrule_pipeline, ferrule_place};
use crate::status::ferrule_status;
use crate::user_data::UserData;
use crate::worker_pool::ferrule_worker_pool;

/// The limits of one offloaded handler. Start from ferrule_offload_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_offload_options {
    pub size: usize,
    /// How many messages the channel may queue even though the pool is full. Default 8.
    pub queue_ahead: u64,
    /// Reading pauses when the channel has queued this many messages. Default 1,024.
    pub queue_limit: u64,
    /// Reading also pauses when they hold this many bytes. Default 1 MiB.
    pub queue_bytes: u64,
    /// In parallel: how many messages may be running, or waiting to reply. Default 16.
    pub window: u64,
    /// In parallel: how long a message may take, or FERRULE_AUTO for no limit. Default 30 s.
    pub timeout: ferrule_millis,
}
mirror!(ferrule_offload_options = OffloadOptions { queue_ahead, queue_limit, queue_bytes, window, timeout });

/// Where and how a handler is offloaded. With all but `size` and `pool` zero, its callbacks run in order and
/// one at a time. `key` and `on_reject` get the handler's state on the loop, while a worker may have it too.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_offload {
    /// sizeof(ferrule_offload).
    pub size: usize,
    pub pool: ferrule_worker_pool,
    /// on_message runs on several workers at once, and what it writes and passes on is put back in order.
    /// After a timeout on_error runs on the loop.
    pub parallel: bool,
    /// Sets a message's key, and implies `parallel`. Messages with the same key run one at a time and in
    /// order, whichever of the pool's channels they come from.
    pub key:
        Option<extern "C" fn(message: &Message<'_>, key: &mut u64, state: *mut c_void) -> ferrule_status>,
    /// Gets the messages that do not fit in a full pool, which then pauses no reading. What it writes keeps
    /// its place among the replies.
    pub on_reject: ferrule_message_fn,
    /// NULL means the defaults.
    pub options: *const ferrule_offload_options,
}

zero_by_default!(ferrule_offload);

impl ferrule_offload {
    fn wrap(&self, table: &'static Table, state: UserData) -> Result<Offload> {
        // The engine cannot tell a table with every callback from a handler that names no interests.
        if table.callbacks.on_write.is_some() {
            return Err(invalid(format_args!("{} encodes, which cannot wait for a worker", table.name)));
        }
        let (pool, pointer) = (self.pool.get()?, state.pointer());
        let mut stage = if self.parallel || self.key.is_some() {
            Offload::parallel(&pool, move || {
                Ok(CHandler { table, state: UserData::borrowed(state.pointer()) })
            })?
        } else {
            Offload::new(&pool, CHandler { table, state })?
        };
        // The state lasts until the stage has heard that it is removed, which is after these.
        if let Some(key_of) = self.key {
            let state = UserData::borrowed(pointer);
            stage = stage.by_key(move |message| {
                let mut key = 0;
                call_fallible("a key function", || key_of(message, &mut key, state.pointer())).map(|()| key)
            })?;
        }
        if let Some(reject) = self.on_reject {
            let state = UserData::borrowed(pointer);
            stage = stage.on_reject(move |cx, message| {
                ferrule_ctx::lend(cx, |ctx| reject(ctx, message, state.pointer()))
            });
        }
        Ok(stage)
    }
}

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_offload_defaults(
    options: *mut ferrule_offload_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Like ferrule_pipeline_insert(), for a handler whose callbacks and timers run on workers, and may block. It
/// can have neither `decode` nor `on_write`. `offload` is copied. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_offloaded(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    offload: *const ferrule_offload,
    handler: *const ferrule_handler,
    state: *mut c_void,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes structs that start with their size.
        let (offload, table, options) = unsafe {
            let offload = required("offload", read_struct("offload", offload)?)?;
            (offload, Table::intern(handler)?, read_options(offload.options)?)
        };
        UserData::hand_over(state, table.callbacks.destroy, |state| {
            pipeline.insert(place, offload.wrap(table, state)?.with_options(options)?)
        })
    })
}
