//! A client that keeps its session through any number of connections.

mod builder;
mod closing;
mod connection;
mod inbound;
mod options;
mod outbound;
mod pacing;
mod receiving;
mod session;
mod subscriptions;
mod url;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub use self::builder::ClientBuilder;
pub use self::inbound::{Receipt, Received};
pub use self::options::{ClientOptions, ClientStats};
use self::session::{Later, Phase, Session, Signal};
use self::subscriptions::Change;
use super::{PropertyId, PropertyValue, Publish, Subscription, topic};
use crate::handlers::{Link, LinkState};
use crate::options::invalid;
use crate::sync::Mutex;
use crate::{Address, Completer, Error, ErrorKind, EventLoop, Object, Promise, Result, log};

/// A session with a broker. Clones are cheap, and any thread may use them.
///
/// It connects again whenever its connection ends, until it is closed or its engine stops. Publishes and
/// subscriptions can be made at any time, and wait for a connection.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    options: ClientOptions,
    client_id: String,
    address: Address,
    event_loop: EventLoop,
    has_callback: bool,
    link: OnceLock<Link>,
    session: Mutex<Session>,
    /// Mirrors the session's phase, so that a message at QoS 0 takes no lock.
    is_running: AtomicBool,
    nudge: Object,
    outcome: OnceLock<Result<()>>,
    closed: (Promise<()>, Completer<()>),
}

/// A broker ends the connection on a property that is out of place or unsound, and would do so at each repeat.
#[inline]
fn check_properties(message: &Publish<'_>, options: &ClientOptions, also: &[PropertyId]) -> Result<()> {
    use PropertyId as Id;
    const OF_MESSAGES: [Id; 5] =
        [Id::PAYLOAD_FORMAT, Id::MESSAGE_EXPIRY, Id::CONTENT_TYPE, Id::CORRELATION_DATA, Id::USER_PROPERTY];
    message.properties.iter().try_for_each(|property| match property {
        _ if !options.mqtt5 => Err(invalid("MQTT 3.1.1 has no properties")),
        (Id::RESPONSE_TOPIC, PropertyValue::Text(topic)) => topic::check_name(topic),
        (Id::CONTENT_TYPE, PropertyValue::Text(text)) => topic::check_characters("a content type", text),
        (_, PropertyValue::Pair(name, text)) => {
            [name, text].iter().try_for_each(|it| topic::check_characters("a user property", it))
        }
        (Id::PAYLOAD_FORMAT, PropertyValue::Number(1)) if str::from_utf8(message.payload).is_err() => {
            Err(invalid("a payload whose payload_format is 1 has to be UTF-8"))
        }
        (id, _) if OF_MESSAGES.contains(&id) || also.contains(&id) => Ok(()),
        (id, _) => {
            Err(invalid(format!("a client cannot send the property {}", id.name().unwrap_or_default())))
        }
    })
}

impl Client {
    /// Queues a message, and never waits: if the queue is full it fails as [`Overloaded`](ErrorKind::Overloaded).
    ///
    /// The promise is kept when the broker has acknowledged it or, at QoS 0, when the kernel has it. It fails
    /// as [`Protocol`](ErrorKind::Protocol) if the broker refuses it, and as [`NotSent`](ErrorKind::NotSent)
    /// or [`OutcomeUnknown`](ErrorKind::OutcomeUnknown) if it has to be given up.
    pub fn publish(&self, message: &Publish<'_>) -> Result<Promise<()>> {
        let (promise, completer) = self.0.event_loop.promise();
        self.enqueue(message, &mut Some(completer))?.then_some(promise).ok_or_else(|| self.is_full())
    }

    /// Like [`publish`](Self::publish) without the promise, which spares an allocation. A failure is logged.
    pub fn publish_untracked(&self, message: &Publish<'_>) -> Result<()> {
        self.enqueue(message, &mut None)?.then_some(()).ok_or_else(|| self.is_full())
    }

    /// Waits for room in the queue, and then [publishes](Self::publish). After a timeout nothing is queued.
    pub fn send(&self, message: &Publish<'_>, timeout: Duration) -> Result<Promise<()>> {
        let (promise, completer) = self.0.event_loop.promise();
        self.enqueue_within(message, Some(completer), timeout).map(|()| promise)
    }

    /// Like [`send`](Self::send) without the promise.
    pub fn send_untracked(&self, message: &Publish<'_>, timeout: Duration) -> Result<()> {
        self.enqueue_within(message, None, timeout)
    }

    /// A promise that is kept when the queue has room, and fails if the client closes first.
    pub fn writable(&self) -> Result<Promise<()>> {
        self.when(Phase::Closing, |it| (!it.is_full(self.options()), &mut it.room))
    }

    /// Subscribes, now and whenever the broker has lost the session. The promise fails if the broker refuses.
    pub fn subscribe(&self, subscription: Subscription<'_>) -> Result<Promise<()>> {
        self.change(Change::subscribe(subscription, self.options().version())?)
    }

    /// Ends a subscription.
    pub fn unsubscribe(&self, filter: &str) -> Result<Promise<()>> {
        self.change(Change::unsubscribe(filter, self.options().version())?)
    }

    /// A promise that is kept once the broker has accepted a connection. It fails if the client closes, or
    /// if the broker or TLS refuses an attempt. The client itself goes on trying.
    pub fn ready(&self) -> Result<Promise<()>> {
        self.when(Phase::Closing, |it| (it.is_accepted, &mut it.ready))
    }

    /// The state at this moment. `LoggingIn` lasts from CONNECT to CONNACK.
    pub fn state(&self) -> Result<LinkState> {
        self.link().state()
    }

    /// The counters at this moment.
    pub fn stats(&self) -> Result<ClientStats> {
        self.with_session(|Session { outbound, inbound, .. }, _| ClientStats {
            unacknowledged: inbound.unacknowledged() as u64,
            dropped: inbound.dropped,
            ..outbound.stats()
        })
    }

    /// The id that was given, or made up.
    pub fn client_id(&self) -> &str {
        &self.0.client_id
    }

    /// The options that it was started with.
    #[inline]
    pub fn options(&self) -> &ClientOptions {
        &self.0.options
    }

    /// Returns false, and leaves the completer, if the queue is full.
    #[inline]
    fn enqueue(&self, message: &Publish<'_>, completer: &mut Option<Completer<()>>) -> Result<bool> {
        let options = self.options();
        check_properties(message, options, &[])?;
        let size = message.measure(options.version())?;
        if size > options.max_packet {
            let text = format!("a publish of {size} bytes is past the max_packet of {}", options.max_packet);
            return Err(Error::new(ErrorKind::FrameTooLong, text));
        }
        self.with_session(|session, later| {
            if session.phase >= Phase::Closing {
                return Err(self.is_closed(ErrorKind::NotSent));
            }
            let has_room = !session.is_full(options);
            if has_room {
                session.outbound.push(message, size, options.version(), completer.take());
                session.nudge(later);
            }
            Ok(has_room)
        })?
    }

    fn enqueue_within(
        &self,
        message: &Publish<'_>,
        mut completer: Option<Completer<()>>,
        timeout: Duration,
    ) -> Result<()> {
        let attempt = || Ok(self.enqueue(message, &mut completer)?.then_some(()));
        self.retry("room", timeout, attempt, Self::writable)
    }

    /// Repeats `attempt` each time that `signal` is kept. If that fails, the next attempt says why.
    #[inline]
    fn retry<T>(
        &self,
        what: &str,
        timeout: Duration,
        mut attempt: impl FnMut() -> Result<Option<T>>,
        signal: fn(&Self) -> Result<Promise<()>>,
    ) -> Result<T> {
        crate::pipeline::blocking::ensure_may_block("a wait")?;
        let mut started = None;
        loop {
            if let Some(result) = attempt()? {
                return Ok(result);
            }
            let left = timeout.saturating_sub(started.get_or_insert_with(Instant::now).elapsed());
            if signal(self)?.wait_for(left)?.is_none() {
                return Err(Error::new(
                    ErrorKind::TimedOut,
                    format!("{self} had no {what} within {timeout:?}"),
                ));
            }
        }
    }

    fn change(&self, change: Change) -> Result<Promise<()>> {
        let (promise, completer) = self.0.event_loop.promise();
        self.with_session(|session, later| {
            if session.phase >= Phase::Closing {
                return Err(self.is_closed(ErrorKind::NotSent));
            }
            session.nudge(later);
            session.subscriptions.push(change, completer).map(|()| promise)
        })?
    }

    /// A promise of a condition that cannot come true from the phase `too_late` on.
    fn when(
        &self,
        too_late: Phase,
        look: impl FnOnce(&mut Session) -> (bool, &mut Signal),
    ) -> Result<Promise<()>> {
        self.with_session(|session, later| {
            let is_over = session.phase >= too_late;
            let (is_met, signal) = look(session);
            if !is_over && !is_met {
                return signal.promise(&self.0.event_loop);
            }
            let (promise, completer) = self.0.event_loop.promise();
            let result = if is_over { Err(self.is_closed(ErrorKind::Closed)) } else { Ok(()) };
            later.endings.push((Some(completer), result));
            promise
        })
    }

    /// Runs `code` under the lock, and then what it has left for later.
    #[inline]
    fn with_session<T>(&self, code: impl FnOnce(&mut Session, &mut Later) -> T) -> Result<T> {
        self.0.event_loop.check_process()?;
        let mut later = Later::default();
        let result = code(&mut self.0.session.lock(), &mut later);
        if later.nudge.is_some() || !later.endings.is_empty() {
            self.run(later);
        }
        Ok(result)
    }

    fn run(&self, Later { endings, nudge }: Later) {
        // A channel that has closed has told the session.
        nudge.inspect(|channel| _ = channel.fire(&self.0.nudge));
        for ending in endings {
            match ending {
                (Some(completer), result) => _ = completer.complete(result),
                (None, result) => result.unwrap_or_else(|error| log::warning!("{self}: {error}")),
            }
        }
    }

    fn link(&self) -> &Link {
        self.0.link.get().expect("it is set before anyone sees the client")
    }

    #[inline]
    fn is_running(&self) -> bool {
        self.0.is_running.load(Ordering::Acquire)
    }

    #[cold]
    fn is_full(&self) -> Error {
        Error::new(ErrorKind::Overloaded, format!("{self} is at its max_queued or max_queued_bytes"))
    }

    #[cold]
    fn is_closed(&self, kind: ErrorKind) -> Error {
        Error::new(kind, format!("{self} is closed"))
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the MQTT client {:?} of {}", self.0.client_id, self.0.address)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
