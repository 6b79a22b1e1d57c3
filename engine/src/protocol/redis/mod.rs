//! Groups across nodes, through the publish and subscribe of Redis 6 or later, or Valkey.
//!
//! Once an engine has a [`Bridge`], a broadcast to one of its named [groups](crate::Group) reaches the members
//! of that group on every node.
//!
//! ```no_run
//! use ferrule::{Engine, protocol::redis::Bridge};
//!
//! let engine = Engine::start(Default::default())?;
//! let bridge = Bridge::builder("redis://:password@localhost")?
//!     .on_gap(|gap| eprintln!("{gap}"))
//!     .start(engine.next_loop())?;
//! bridge.ready()?.wait(std::time::Duration::from_secs(10))?;
//! engine.group("lobby")?.broadcast("to every node")?;
//! # Ok::<(), ferrule::Error>(())
//! ```

mod commands;
mod delivery;
mod envelope;
mod gaps;
mod hub;
mod login;
mod options;
mod resp;
mod session;
mod subscriptions;
mod url;

use std::fmt;
use std::sync::Arc;

use self::envelope::Scheme;
pub use self::gaps::Gap;
use self::gaps::OnGap;
use self::hub::{Hub, State};
pub use self::options::BridgeOptions;
use self::session::Session;
use self::url::Credentials;
use crate::handlers::{Link, LinkState};
use crate::options::{LARGEST_SIZE, Options};
#[cfg(feature = "tls")]
use crate::protocol::tls::TlsClient;
use crate::protocol::url::Endpoint;
use crate::sync::Mutex;
use crate::{Address, ConnectionOptions, EventLoop, Promise, Result};

/// A bridge's figures at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BridgeStats {
    /// Whether the bridge has logged in, and has subscribed to the groups that it had then.
    pub is_connected: bool,
    /// Groups that have members here, or had until just now.
    pub subscriptions: usize,
    /// The bytes of the broadcasts that Redis has not answered yet.
    pub pending_bytes: usize,
    /// Broadcasts that Redis has taken.
    pub published: u64,
    /// Messages from other nodes and clients that went to a group here.
    pub received: u64,
    /// Broadcasts that reached this node's members only.
    pub unsent: u64,
    /// Broadcasts that had no answer when their connection ended.
    pub unconfirmed: u64,
    /// Messages from Redis that were too large, or had no valid header.
    pub ignored: u64,
    /// Gaps that have begun.
    pub gaps: u64,
}

/// What a [`Bridge`] is made from.
#[must_use = "nothing connects before `start`"]
pub struct BridgeBuilder {
    endpoint: Endpoint,
    credentials: Option<Credentials>,
    options: BridgeOptions,
    on_gap: Option<OnGap>,
}

impl BridgeBuilder {
    /// Sets the prefix, the limits and the times.
    pub fn options(self, options: BridgeOptions) -> Self {
        Self { options, ..self }
    }

    /// The TLS client for a `rediss://` URL. By default it is [`TlsClient::system`].
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: TlsClient) -> Result<Self> {
        self.endpoint.set_tls(tls).map(|()| self)
    }

    /// Tells `callback` of each gap, on the bridge's loop: once when it begins, and once when it has ended.
    /// Without one, both are logged as warnings.
    pub fn on_gap(self, callback: impl Fn(&Gap) + Send + Sync + 'static) -> Self {
        Self { on_gap: Some(Arc::new(callback)), ..self }
    }

    /// Begins to connect, from `event_loop`. From here on every named group of that loop's engine spans
    /// nodes. An engine can have one bridge.
    pub fn start(self, event_loop: &EventLoop) -> Result<Bridge> {
        self.options.validate()?;
        event_loop.check_running()?;
        let (scheme, address) = (Scheme::new(&self.options.prefix)?, self.endpoint.address.clone());
        let state = Mutex::new(State { event_loop: Some(event_loop.clone()), ..State::default() });
        let hub = Arc::new(Hub { options: self.options, scheme, address, received: 0.into(), state });
        let (for_session, for_state, credentials) =
            (hub.clone(), hub.clone(), self.credentials.map(Arc::new));
        let setup = self.endpoint.setup(move |pipeline| {
            pipeline.add(Session::new(for_session.clone(), credentials.clone())).map(drop)
        })?;
        event_loop.set_relay(hub.clone())?;

        // `max_pending` bounds the backlog, by refusing broadcasts.
        let (hard_limit, connect_timeout) = (LARGEST_SIZE, hub.options.timeout);
        hub.state.lock().gaps.on_gap = self.on_gap;
        let started = Link::builder(setup)
            .options(hub.options.for_link())
            .connection(ConnectionOptions { hard_limit, connect_timeout, ..Default::default() })
            .on_state(move |_, state| match state {
                LinkState::Down { reason, .. } => for_state.on_down(reason),
                LinkState::Closed => for_state.on_stopped(),
                _ => {}
            })
            .start(event_loop, hub.address.clone());
        if let Err(error) = started {
            let _never_called = hub.state.lock().gaps.on_gap.take();
            hub.on_stopped();
            return Err(error);
        }
        Ok(Bridge { hub, event_loop: event_loop.clone() })
    }
}

/// An engine's connection to Redis. It connects again by itself, and runs until the engine stops, whether or
/// not a handle is kept. Clones are cheap, and any thread may use them.
#[derive(Clone)]
pub struct Bridge {
    hub: Arc<Hub>,
    event_loop: EventLoop,
}

impl Bridge {
    /// Begins a bridge to `redis://[[user]:password@]host[:port]`, or to `rediss://` for TLS.
    pub fn builder(url: &str) -> Result<BridgeBuilder> {
        let (endpoint, credentials) = url::parse(url)?;
        Ok(BridgeBuilder { endpoint, credentials, options: BridgeOptions::default(), on_gap: None })
    }

    /// The URL's host and port.
    pub fn address(&self) -> &Address {
        &self.hub.address
    }

    /// A promise that is kept as soon as the bridge has logged in and subscribed. It waits while Redis cannot
    /// be reached, and fails if a login or a TLS handshake does. The bridge goes on trying even then.
    pub fn ready(&self) -> Result<Promise<()>> {
        self.event_loop.check_process().and_then(|()| self.hub.ready())
    }

    /// The bridge's figures.
    pub fn stats(&self) -> Result<BridgeStats> {
        self.event_loop.check_process().map(|()| self.hub.stats())
    }
}

impl fmt::Debug for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the bridge to {}", self.hub)
    }
}
