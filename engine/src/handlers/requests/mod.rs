//! Requests over a channel, whose replies are matched by an id.

mod id;
mod late;
mod options;
mod request;
mod table;

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use self::id::RequestId;
use self::id::{Extractor, bytes_at};
pub use self::options::RequestsOptions;
pub use self::request::Request;
use self::table::{Match, Table};
use crate::options::Options;
use crate::{Channel, CloseReason, Context, Error, ErrorKind, Handler, Interests, Message, Object};
use crate::{OwnedMessage, Payload, Pipeline, Result};

const DATA_KEY: &str = "ferrule.requests";

type OnLate = Box<dyn FnMut(&mut Context<'_>, &Message<'_>) -> Result<()> + Send>;

/// What the channel's user data holds, and [`Channel::request`] looks for.
struct Attached {
    table: Arc<Table>,
    has_input_ended: AtomicBool,
}

/// Lets its channel make [requests](Channel::request). It takes their replies, and passes all else on.
///
/// Requests are written from its place, so it goes after the codecs.
///
/// ```
/// use std::time::Duration;
/// use ferrule::{codec::Lines, handlers::Requests};
///
/// let mut test = ferrule::TestChannel::new(|pipeline| {
///     pipeline.add(Lines::default())?;
///     pipeline.add(Requests::new(pipeline, Default::default())?)?;
///     Ok(())
/// })?;
/// let request = test.channel().request("0001 ping", Duration::from_secs(5))?;
/// test.receive(b"0001 pong\n");
/// assert_eq!(request.wait()?.as_message().text()?, "0001 pong");
/// # Ok::<(), ferrule::Error>(())
/// ```
pub struct Requests {
    table: Arc<Table>,
    reply_id: Extractor,
    on_late: Option<OnLate>,
    /// Until this has joined: what the channel had before, which it gets back if this is refused.
    replaced: Option<Option<Object>>,
}

impl Requests {
    /// A handler to add to `pipeline`, with ids at the place that the options give. The channel takes
    /// requests from now on; they wait until the handler has joined.
    pub fn new(pipeline: &Pipeline, options: RequestsOptions) -> Result<Self> {
        options.validate()?;
        let request_id = bytes_at(options.id_offset, options.id_length);
        Self::with_ids(pipeline, options, request_id)
    }

    /// Like [`new`](Self::new), with a function that finds the id of a request, on the thread that makes it.
    /// Replies have theirs where the options say, unless [`reply_id`](Self::reply_id) follows.
    pub fn with_ids(
        pipeline: &Pipeline,
        options: RequestsOptions,
        request_id: impl Fn(&Message<'_>) -> Result<Option<RequestId>> + Send + Sync + 'static,
    ) -> Result<Self> {
        options.validate()?;
        let reply_id = bytes_at(options.reply_id_offset.unwrap_or(options.id_offset), options.id_length);
        let table = Table::new(pipeline.channel().clone(), options, Box::new(request_id));
        let attached = Attached { table: table.clone(), has_input_ended: false.into() };
        let replaced = Some(pipeline.channel().set_data(DATA_KEY, Object::new(attached))?);
        Ok(Self { table, reply_id, on_late: None, replaced })
    }

    /// Finds the ids of incoming messages with `find`, which gives `None` for one that is no reply.
    #[must_use]
    pub fn reply_id(
        mut self,
        find: impl Fn(&Message<'_>) -> Result<Option<RequestId>> + Send + Sync + 'static,
    ) -> Self {
        self.reply_id = Box::new(find);
        self
    }

    /// Gives `callback` the replies to requests that have ended, which otherwise pass on.
    #[must_use]
    pub fn on_late(
        mut self,
        callback: impl FnMut(&mut Context<'_>, &Message<'_>) -> Result<()> + Send + 'static,
    ) -> Self {
        self.on_late = Some(Box::new(callback));
        self
    }
}

impl Handler for Requests {
    fn name(&self) -> Cow<'static, str> {
        "requests".into()
    }

    fn interests(&self) -> Interests {
        Interests::MESSAGE | Interests::ERROR | Interests::LIFECYCLE
    }

    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.replaced = None;
        self.table.start(cx.handle());
        Ok(())
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let id = if self.table.expects_replies() { (self.reply_id)(message)? } else { None };
        let is_late = match id.map_or(Match::Other, |id| self.table.look_up(id)) {
            // A cancel on another thread can still come first.
            Match::Reply(ticket) if ticket.reply.complete(Ok(OwnedMessage::join(&[*message]))) => {
                return Ok(());
            }
            Match::Reply(_) | Match::Late => true,
            Match::Other => false,
        };
        match &mut self.on_late {
            Some(on_late) if is_late => return on_late(cx, message),
            _ => cx.pass(message),
        }
        Ok(())
    }

    /// An encoder's error may be that of a request, which then need not wait for its deadline.
    fn on_error(&mut self, cx: &mut Context<'_>, error: &Error) -> Result<()> {
        // The write's promise may fail only after this callback.
        let table = self.table.clone();
        after_this_event(cx, move || table.end_failed_writes())?;
        Err(error.clone())
    }

    fn on_writability(&mut self, _: &mut Context<'_>, writable: bool) -> Result<()> {
        if writable {
            self.table.send_waiting();
        }
        Ok(())
    }

    fn on_input_closed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        with_attached(cx.channel(), |it| it.has_input_ended.store(true, Ordering::Release))?;
        self.table.end("the peer ended its side");
        Ok(())
    }

    fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.table.guard_replies();
        // The later handlers may still say goodbye with a request.
        let table = self.table.clone();
        after_this_event(cx, move || table.wind_down())
    }

    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        match cx.channel().is_open() {
            true => self.table.refuse("the channel was half-closed"),
            false => self.table.end("the channel was closed"),
        }
        Ok(())
    }

    fn on_closed(&mut self, _: &mut Context<'_>, reason: &CloseReason) -> Result<()> {
        self.table.end(&format!("the channel closed as {reason}"));
        Ok(())
    }
}

/// A handler whose connect fails hears nothing else.
impl Drop for Requests {
    fn drop(&mut self) {
        let channel = &self.table.channel;
        if channel.is_inherited() {
            return;
        }
        if let Some(reason) = channel.close_reason() {
            return self.table.end(&format!("the channel closed as {reason}"));
        }
        let _ = match self.replaced.take() {
            Some(Some(replaced)) => channel.set_data(DATA_KEY, replaced),
            Some(None) => channel.remove_data(DATA_KEY),
            None => Ok(None),
        };
        self.table.end("the requests handler was removed");
    }
}

fn after_this_event(cx: &Context<'_>, job: impl FnOnce() + Send + 'static) -> Result<()> {
    let (now, completer) = cx.channel().promise();
    completer.complete(Ok(()));
    now.on_done(move |_| job())
}

fn with_attached<R>(channel: &Channel, visit: impl FnOnce(&Attached) -> R) -> Result<Option<R>> {
    Ok(channel.data(DATA_KEY)?.and_then(|data| data.get().map(visit)))
}

impl Channel {
    /// Writes a request from the place of the channel's [`Requests`] handler, or lets it wait for room in the
    /// window. It ends within `timeout`.
    ///
    /// An error means that the call was wrong: there is no such handler, or the id is missing or in use.
    /// A request that cannot be sent fails through its promise.
    pub fn request(&self, payload: impl Payload, timeout: Duration) -> Result<Request> {
        let submit = |attached: &Attached| {
            payload.with_parts(|parts| match parts {
                [message] => attached.table.submit(message, timeout),
                _ => attached.table.submit(&OwnedMessage::join(parts).as_message(), timeout),
            })
        };
        match with_attached(self, submit) {
            Ok(Some(request)) => request,
            Ok(None) => {
                let text = format!("{self} has no requests handler; the pipeline is {}", self.pipeline());
                Err(Error::new(ErrorKind::NotFound, text))
            }
            Err(error) if error.kind() == ErrorKind::Closed => Ok(Request::refused(self.promise(), error)),
            Err(error) => Err(error),
        }
    }

    /// Whether requests have failed for the peer's end of input, although a hold may keep the channel open.
    pub(super) fn is_past_replies(&self) -> bool {
        matches!(with_attached(self, |it| it.has_input_ended.load(Ordering::Acquire)), Ok(Some(true)))
    }
}
