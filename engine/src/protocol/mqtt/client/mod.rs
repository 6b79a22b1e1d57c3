//! A client that keeps its session through any number of connections.

mod batch;
mod builder;
mod closing;
mod connection;
mod inbound;
mod options;
mod outbound;
mod publishing;
mod receiving;
mod session;
mod subscriptions;
mod suspicion;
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
use super::Subscription;
use crate::handlers::{Link, LinkState};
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

impl Client {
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
                return Err(self.closed_error(ErrorKind::NotSent));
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
            let result = if is_over { Err(self.closed_error(ErrorKind::Closed)) } else { Ok(()) };
            later.endings.push((Some(completer), result));
            promise
        })
    }

    /// Runs `code` under the lock, and then what it has left for later.
    #[inline]
    fn with_session<T>(&self, code: impl FnOnce(&mut Session, &mut Later) -> T) -> Result<T> {
        self.0.event_loop.check_process()?;
        let mut later = Later::default();
        let mut session = self.0.session.lock();
        let result = code(&mut session, &mut later);
        session.account();
        drop(session);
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
    fn closed_error(&self, kind: ErrorKind) -> Error {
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
