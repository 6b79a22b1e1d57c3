//! Requests over a channel, whose replies are matched by an id.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ferrule::handlers::{Request, RequestId, Requests, RequestsOptions};
use ferrule::{ErrorKind, Message, OwnedMessage, Promise, Result};

use crate::boundary::{ferrule_millis, guard, invalid, produce};
use crate::channel::ferrule_channel;
use crate::error::call_fallible;
use crate::growing::{Growing, read_struct, zero_by_default};
use crate::mirror::{fill_defaults, mirror, read_options};
use crate::payload::ferrule_payload;
use crate::pipeline::{ferrule_pipeline, ferrule_place};
use crate::promise::{AnyPromise, Callback, Kept, ferrule_outcome, ferrule_promise};
use crate::status::ferrule_status;
use crate::user_data::{UserData, ferrule_destructor};

/// Where ids are, and the limits on a channel's requests. Start from ferrule_requests_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_requests_options {
    pub size: usize,
    /// How many bytes of a request come before its id. Default 0.
    pub id_offset: u64,
    /// The size of an id. Default 4.
    pub id_length: u64,
    /// How many bytes of a reply come before its id. Default FERRULE_AUTO: as many as in a request.
    pub reply_id_offset: u64,
    /// How many requests may be sent and unanswered. Default 1,024.
    pub window: u64,
    /// How many more may wait for their turn. Default 4,096.
    pub max_waiting: u64,
    /// No more may wait once those that do have this size. Default 16 MiB.
    pub max_waiting_bytes: u64,
    /// While a reply is awaited, the channel's queues pause reading only at this size. Default 16 MiB.
    pub read_ahead: u64,
    /// How long the id of a request with an unknown outcome is kept for its late reply. Default 60 s.
    pub late_timeout: ferrule_millis,
    /// How many such ids are kept; the oldest goes first. Default 4,096.
    pub max_late: u64,
    /// Whether a request may use such an id, and take whichever reply comes first. Default off.
    pub allow_retries: bool,
}
mirror!(
    ferrule_requests_options = RequestsOptions {
        id_offset,
        id_length,
        reply_id_offset,
        window,
        max_waiting,
        max_waiting_bytes,
        read_ahead,
        late_timeout,
        max_late,
        allow_retries
    }
);

/// The longest id that a callback can give.
pub const FERRULE_MAX_REQUEST_ID: usize = 128;

/// The bytes that a request and its reply have in common.
#[repr(C)]
pub struct ferrule_request_id {
    pub len: usize,
    pub data: [u8; FERRULE_MAX_REQUEST_ID],
}

/// Copies the message's id into `id`, or leaves its `len` at 0 if the message has none.
pub type ferrule_request_id_fn = Option<
    extern "C" fn(message: &Message<'_>, id: &mut ferrule_request_id, user: *mut c_void) -> ferrule_status,
>;

/// The callbacks of a requests handler. Each may be NULL. A status other than FERRULE_OK fails the call that
/// makes the request, or else is an error in the pipeline.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_requests_callbacks {
    pub size: usize,
    /// Runs on each thread that makes a request. Without it, the id is where the options say.
    pub request_id: ferrule_request_id_fn,
    /// Runs on the channel's loop. Without it, `request_id` serves for replies too.
    pub reply_id: ferrule_request_id_fn,
    /// Gets the replies to requests that have ended, on the channel's loop. Without it they pass on.
    pub on_late: Option<
        extern "C" fn(channel: ferrule_channel, reply: &Message<'_>, user: *mut c_void) -> ferrule_status,
    >,
    pub destroy: ferrule_destructor,
}

zero_by_default!(ferrule_requests_callbacks);

fn extractor(
    find: extern "C" fn(&Message<'_>, &mut ferrule_request_id, *mut c_void) -> ferrule_status,
    user: Arc<UserData>,
) -> impl Fn(&Message<'_>) -> Result<Option<RequestId>> {
    move |message| {
        let mut id = ferrule_request_id { len: 0, data: [0; FERRULE_MAX_REQUEST_ID] };
        call_fallible("an id's callback", || find(message, &mut id, user.pointer()))?;
        let too_long =
            || invalid(format_args!("an id has {FERRULE_MAX_REQUEST_ID} bytes at most, not {}", id.len));
        id.data.get(..id.len).ok_or_else(too_long).map(|id| (!id.is_empty()).then(|| id.into()))
    }
}

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_requests_defaults(
    options: *mut ferrule_requests_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "requests", which lets the channel make requests, takes their replies and passes all else on. It goes
/// after the codecs. NULL means last for `place`, the defaults for `options`, and none for `callbacks`, which
/// are copied. `user` goes to each callback, and last to their `destroy`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_requests(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    options: *const ferrule_requests_options,
    callbacks: *const ferrule_requests_callbacks,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes structs that start with their size.
        let (options, callbacks) = unsafe { (read_options(options)?, read_struct("callbacks", callbacks)?) };
        let callbacks = callbacks.unwrap_or_else(Growing::defaults);
        let target = pipeline.channel.get()?.pipeline();
        UserData::hand_over(user, callbacks.destroy, |user| {
            let user = Arc::new(user);
            let mut handler = match callbacks.request_id {
                Some(find) => Requests::with_ids(&target, options, extractor(find, user.clone()))?,
                None => Requests::new(&target, options)?,
            };
            if let Some(find) = callbacks.reply_id.or(callbacks.request_id) {
                handler = handler.reply_id(extractor(find, user.clone()));
            }
            if let Some(on_late) = callbacks.on_late {
                handler = handler.on_late(move |cx, reply| {
                    call_fallible("on_late", || on_late(cx.channel().into(), reply, user.pointer()))
                });
            }
            pipeline.insert(place, handler)
        })
    })
}

/// Writes the call's own copy or reference of a request from the place of the channel's requests handler, or
/// lets it wait for room in the window. `promise` gets a new promise that ends within `timeout`: with the
/// reply as its outcome's `value`, as FERRULE_ERROR_NOT_SENT, or as FERRULE_ERROR_OUTCOME_UNKNOWN. Its
/// callbacks run on the channel's loop, or on a thread that cancels it.
///
/// The call itself fails only if it is wrong: there is no such handler, or the id is missing or in use.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_request(
    channel: ferrule_channel,
    payload: ferrule_payload<'_>,
    timeout: ferrule_millis,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || {
        let payload = payload.get()?;
        match channel.get() {
            Ok(channel) => channel.request(payload, Duration::from_millis(timeout)).map(Into::into),
            Err(error) if error.kind() == ErrorKind::Closed => {
                Ok(Request::refused(Promise::pair(), error).into())
            }
            Err(error) => Err(error),
        }
    })
}

impl From<Request> for ferrule_promise {
    fn from(request: Request) -> Self {
        Self::new(RequestPromise { request, reply: OnceLock::new() })
    }
}

struct RequestPromise {
    request: Request,
    /// What outcomes point to, once one has been asked for. The view is dropped before its owner.
    reply: OnceLock<(Message<'static>, Box<OwnedMessage>)>,
}

fn outcome_of(reply: &Message<'_>) -> ferrule_outcome {
    ferrule_outcome { value: ptr::from_ref(reply).cast_mut().cast(), ..().outcome() }
}

impl RequestPromise {
    fn keep(&self, reply: OwnedMessage) -> ferrule_outcome {
        let (view, _) = self.reply.get_or_init(|| {
            let owner = Box::new(reply);
            // SAFETY: the box's contents stay in place and unchanged for as long as the view beside it.
            (unsafe { &*ptr::from_ref(&*owner) }.as_message(), owner)
        });
        outcome_of(view)
    }
}

impl AnyPromise for RequestPromise {
    fn outcome(&self) -> Option<Result<ferrule_outcome>> {
        self.request.promise().result().map(|result| result.map(|reply| self.keep(reply)))
    }

    fn wait_for_outcome(&self, timeout: Duration) -> Result<ferrule_outcome> {
        self.request.promise().wait(timeout).map(|reply| self.keep(reply))
    }

    fn on_outcome(&self, callback: Callback) -> Result<()> {
        self.request.promise().on_done(move |result| match &result {
            Ok(reply) => callback(Ok(outcome_of(&reply.as_message()))),
            Err(error) => callback(Err(error)),
        })
    }

    fn give_up(&self) -> bool {
        self.request.cancel()
    }
}
