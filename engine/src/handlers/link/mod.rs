//! A client that connects again whenever its connection ends.

mod backoff;
mod driver;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use self::backoff::LinkOptions;
use self::driver::{Driver, Event, Events};
use super::Request;
use crate::options::Options;
use crate::sync::{Mutex, MutexGuard};
use crate::{Address, Channel, CloseReason, Completer, ConnectionOptions, Error, ErrorKind, EventLoop};
use crate::{IntoAddress, Payload, Pipeline, Promise, Result};

/// Where a link stands. Each attempt goes through the first three in order, as far as it gets, and is
/// followed by `Down` or `Closed`.
#[derive(Clone, Debug)]
pub enum LinkState {
    /// The name lookup, the connect or a handler's handshake is under way.
    Connecting,
    /// The channel is open, and the login has begun. A link without a login skips this.
    LoggingIn,
    /// Writes and requests go through.
    Ready,
    /// The attempt has failed, or the connection has ended.
    Down {
        /// Why its channel closed.
        reason: CloseReason,
        /// The time until the next attempt.
        delay: Duration,
    },
    /// The link was closed, or its engine stopped. This is the last state.
    Closed,
}

impl LinkState {
    /// The state's name, which is the same in every language.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Connecting => "connecting",
            Self::LoggingIn => "logging_in",
            Self::Ready => "ready",
            Self::Down { .. } => "down",
            Self::Closed => "closed",
        }
    }
}

impl fmt::Display for LinkState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Down { reason, delay } => write!(f, "down for {delay:.1?} ({reason})"),
            _ => f.write_str(self.name()),
        }
    }
}

type Setup = Box<dyn FnMut(&Pipeline) -> Result<()> + Send>;
type Login = Box<dyn FnMut(&Link, &Channel) -> Result<()> + Send>;
type OnState = Box<dyn FnMut(&Link, &LinkState) + Send>;

/// What a [`Link`] is made from. The callbacks run on its loop, one at a time, and are dropped after
/// the state `Closed`.
#[must_use = "nothing connects before `start`"]
pub struct LinkBuilder {
    options: LinkOptions,
    connection: ConnectionOptions,
    setup: Setup,
    login: Option<Login>,
    on_state: Option<OnState>,
}

impl LinkBuilder {
    /// Sets the delays and the login's deadline.
    pub fn options(self, options: LinkOptions) -> Self {
        Self { options, ..self }
    }

    /// Sets the options of each connection.
    pub fn connection(self, connection: ConnectionOptions) -> Self {
        Self { connection, ..self }
    }

    /// Has `begin` start a login on each channel that opens. The link is ready only after
    /// [`Link::end_login`]; an error from `begin` fails the login too.
    pub fn login(self, begin: impl FnMut(&Link, &Channel) -> Result<()> + Send + 'static) -> Self {
        Self { login: Some(Box::new(begin)), ..self }
    }

    /// Tells `callback` of each state, in order. Without one, `Down` is logged as a warning.
    pub fn on_state(self, callback: impl FnMut(&Link, &LinkState) + Send + 'static) -> Self {
        Self { on_state: Some(Box::new(callback)), ..self }
    }

    /// Makes the first attempt. Every connection lives on `event_loop`.
    pub fn start(self, event_loop: &EventLoop, address: impl IntoAddress) -> Result<Link> {
        let address = address.into_address()?;
        self.options.validate()?;
        self.connection.validate()?;
        event_loop.check_running()?;
        let status = Status { state: LinkState::Connecting, channel: None, is_closing: false, ready: None };
        let link = Link(Arc::new(Shared {
            event_loop: event_loop.clone(),
            address,
            status: Mutex::new(status),
            events: Events::new(Driver::new(self)),
            closed: event_loop.promise(),
        }));
        link.post(Event::Attempt).map(|()| link)
    }
}

/// One handle to a series of connections. Clones are cheap, and any thread may use them.
///
/// It runs until it is closed or its engine stops, whether or not a handle is kept. It keeps no message
/// for a later connection: unless it is ready, writes and requests fail as [`NotSent`](ErrorKind::NotSent).
///
/// ```no_run
/// use ferrule::{Engine, codec::Lines, handlers::Link};
///
/// let engine = Engine::start(Default::default())?;
/// let link = Link::builder(|pipeline| pipeline.add(Lines::default()).map(drop))
///     .on_state(|_, state| println!("{state}"))
///     .start(engine.next_loop(), "localhost:9000")?;
/// link.ready()?.wait(std::time::Duration::from_secs(10))?;
/// link.write("hello")?;
/// # Ok::<(), ferrule::Error>(())
/// ```
#[derive(Clone)]
pub struct Link(Arc<Shared>);

struct Shared {
    event_loop: EventLoop,
    address: Address,
    status: Mutex<Status>,
    events: Events,
    closed: (Promise<()>, Completer<()>),
}

struct Status {
    state: LinkState,
    /// That of the current attempt.
    channel: Option<Channel>,
    is_closing: bool,
    ready: Option<(Promise<Channel>, Completer<Channel>)>,
}

impl Status {
    /// A channel that is about to close does not count, or a caller that retries would spin on it.
    fn ready_channel(&self) -> Option<&Channel> {
        let is_ready = matches!(self.state, LinkState::Ready) && !self.is_closing;
        self.channel.as_ref().filter(|it| is_ready && it.is_open() && !it.is_past_replies())
    }
}

impl Link {
    /// Begins a link whose every connection gets its handlers from `setup`.
    pub fn builder(setup: impl FnMut(&Pipeline) -> Result<()> + Send + 'static) -> LinkBuilder {
        let (options, connection) = Default::default();
        LinkBuilder { options, connection, setup: Box::new(setup), login: None, on_state: None }
    }

    /// The address as it was given. A name is looked up again for each attempt.
    pub fn address(&self) -> &Address {
        &self.0.address
    }

    /// The loop on which the connections and the callbacks run.
    pub fn event_loop(&self) -> &EventLoop {
        &self.0.event_loop
    }

    /// The state at this moment.
    pub fn state(&self) -> Result<LinkState> {
        Ok(self.status()?.state.clone())
    }

    /// The current connection if the link is ready; otherwise it fails as [`NotSent`](ErrorKind::NotSent).
    pub fn channel(&self) -> Result<Channel> {
        let status = self.status()?;
        let state: &dyn fmt::Display = match (&status.state, &status.channel) {
            (LinkState::Closed, _) => &"closed",
            _ if status.is_closing => &"closing",
            (LinkState::Ready, Some(channel)) => return Ok(channel.clone()),
            (state, _) => state,
        };
        Err(Error::new(ErrorKind::NotSent, format!("{self} is {state}")))
    }

    /// A promise of the connection, kept as soon as the link is ready. It fails if the link closes first.
    pub fn ready(&self) -> Result<Promise<Channel>> {
        let mut status = self.status()?;
        let result = match status.ready_channel() {
            Some(channel) => Ok(channel.clone()),
            None if status.is_closing => Err(self.is_closed()),
            None => return Ok(status.ready.get_or_insert_with(|| self.event_loop().promise()).0.clone()),
        };
        let (promise, completer) = self.event_loop().promise();
        completer.complete(result);
        Ok(promise)
    }

    /// [Writes](Channel::write) to the current connection. Any refusal is [`NotSent`](ErrorKind::NotSent).
    pub fn write(&self, payload: impl Payload) -> Result<()> {
        self.channel()?.write(payload).map_err(|error| Error::new(ErrorKind::NotSent, error.message()))
    }

    /// Makes a [request](Channel::request) on the current connection. It is never repeated on a later one.
    pub fn request(&self, payload: impl Payload, timeout: Duration) -> Result<Request> {
        match self.channel() {
            Ok(channel) => channel.request(payload, timeout),
            Err(error) if error.kind() == ErrorKind::NotSent => {
                Ok(Request::refused(self.event_loop().promise(), error))
            }
            Err(error) => Err(error),
        }
    }

    /// Ends the login on `channel`: the link is ready at once, or the error closes that connection.
    /// Returns false, and does nothing, if that login is over already.
    pub fn end_login(&self, channel: &Channel, result: Result<()>) -> Result<bool> {
        let mut status = self.status()?;
        let is_current = status.channel.as_ref() == Some(channel) && channel.is_open();
        if !is_current || status.is_closing || !matches!(status.state, LinkState::LoggingIn) {
            return Ok(false);
        }
        if let Err(error) = result {
            drop(status);
            return Ok(channel.close_with(CloseReason::Error(error)).is_ok());
        }
        status.state = LinkState::Ready;
        drop(status);
        Ok(self.post(Event::LoggedIn).is_ok())
    }

    /// Stops connecting, and [closes](Channel::close) the connection. Does not wait: see
    /// [`closed`](Self::closed). Closing again does nothing.
    pub fn close(&self) -> Result<()> {
        if !std::mem::replace(&mut self.status()?.is_closing, true) {
            // A loop that has ended has closed the link.
            let _ = self.post(Event::Close);
        }
        Ok(())
    }

    /// A promise that is kept after the state `Closed`, when the callbacks have been dropped.
    pub fn closed(&self) -> Promise<()> {
        self.0.closed.0.clone()
    }

    fn status(&self) -> Result<MutexGuard<'_, Status>> {
        self.0.event_loop.check_process().map(|()| self.0.status.lock())
    }

    fn is_closed(&self) -> Error {
        Error::new(ErrorKind::Closed, format!("{self} is closed"))
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the link to {}", self.address())
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Link {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Link {}

impl std::hash::Hash for Link {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.0).hash(hasher);
    }
}
