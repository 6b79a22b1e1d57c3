//! The handle to a listening socket that any thread may hold.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::acceptor::{Acceptor, Service};
use super::admission::{Door, LONGEST_LINE, Tally};
use super::tasks::Task;
use super::{Bound, EventLoop, Networks, Refusals};
use crate::channel::Settings;
use crate::options::{ANY_TIMEOUT, LARGEST_SIZE, invalid, options};
use crate::{Address, ConnectionOptions, Pipeline, Promise, Result};

/// Any new socket takes this much at once.
const LONGEST_GOODBYE: usize = 2048;

options! {
    /// The options of a listening socket. Those of its connections are [`ConnectionOptions`].
    pub struct ListenerOptions {
        /// How many connections may wait to be accepted. By default as many as `somaxconn` allows.
        backlog: Option<usize> = None, in 1..=i32::MAX as usize;
        /// SO_REUSEADDR, so that a restart can bind at once. Default on.
        reuse_address: bool = true;
        /// SO_REUSEPORT, so that several processes can share the port. Default off.
        reuse_port: bool = false;
        /// Whether an IPv6 listener refuses IPv4 peers. Default off.
        ipv6_only: bool = false;
        /// Whether accepting gets a loop and a thread of its own, which busy channels cannot delay. Default off.
        own_loop: bool = false;
        /// How many connections may exist at once. By default any number.
        max_connections: Option<usize> = None, in 1..=LARGEST_SIZE;
        /// How many may exist from one IP address. By default any number.
        max_per_address: Option<usize> = None, in 1..=LARGEST_SIZE;
        /// IPv6 addresses that share this many leading bits count as one for `max_per_address`. Default 64.
        ipv6_prefix: usize = 64, in 1..=128;
        /// How many connections are let in each second. The others wait in the kernel's queue. Default off.
        accept_rate: Option<usize> = None, in 1..=1_000_000_000;
        /// How many may come at once after a quiet time. By default as many as in a second.
        accept_burst: Option<usize> = None, in 1..=1_000_000;
        /// Whether connections past `accept_rate` are refused, and do not wait. Default off.
        refuse_over_rate: bool = false;
        /// If set, clients from anywhere else are refused.
        allow: Option<Networks> = None;
        /// Clients from here are refused, even if `allow` has them.
        deny: Option<Networks> = None;
        /// What a refused client is sent, up to 2 KiB. By default it gets a reset.
        goodbye: Vec<u8> = Vec::new();
        /// How long a refused client has to read the goodbye and leave. Default 2 s.
        goodbye_timeout: Duration = Duration::from_secs(2), in ANY_TIMEOUT;
        /// How many refused clients may be doing that. One more closes the oldest. Default 256.
        max_goodbyes: usize = 256, in 1..=LARGEST_SIZE;
        /// Peers from here must start with a PROXY header of version 1 or 2. No other peer's is believed.
        trusted_proxies: Option<Networks> = None;
        /// How long that header may take. Default 5 s.
        proxy_timeout: Duration = Duration::from_secs(5), in ANY_TIMEOUT;
        /// The longest header to accept. Default 4 KiB.
        max_proxy_header: usize = 4096, in LONGEST_LINE..=16 + u16::MAX as usize;
        /// How long a channel has to be [authenticated](crate::Channel::authenticate). Default off.
        login_timeout: Option<Duration> = None, in ANY_TIMEOUT;
        /// The longest frame until then, with its header or delimiter. By default the decoder's own limit.
        login_max_frame: Option<usize> = None, in 1..=LARGEST_SIZE;
        /// How many connections may exist that are not authenticated. By default any number.
        max_unauthenticated: Option<usize> = None, in 1..=LARGEST_SIZE;
    }
    check: fit_together
}

fn fit_together(options: &ListenerOptions) -> Result<()> {
    let size = options.goodbye.len();
    if size > LONGEST_GOODBYE {
        return Err(invalid(format!("option goodbye must have at most {LONGEST_GOODBYE} bytes, not {size}")));
    }
    if options.accept_rate.is_none() && (options.accept_burst.is_some() || options.refuse_over_rate) {
        return Err(invalid("the options accept_burst and refuse_over_rate need accept_rate"));
    }
    Ok(())
}

/// A listening socket. It listens until it is closed or its engine stops; dropping the handle does neither.
#[derive(Clone)]
pub struct Listener(Arc<Shared>);

struct Shared {
    address: Address,
    options: ListenerOptions,
    connection_options: ConnectionOptions,
    home: EventLoop,
    workers: Vec<(EventLoop, Arc<Settings>)>,
    closed: Promise<()>,
    tally: Arc<Tally>,
}

impl Listener {
    /// The address that was bound, with the port that the kernel chose for port 0.
    pub fn address(&self) -> &Address {
        &self.0.address
    }

    /// The listener's options as the kernel applied them. It tells the backlog only for TCP.
    pub fn options(&self) -> &ListenerOptions {
        &self.0.options
    }

    /// The options that its connections start with, as the kernel applied them.
    pub fn connection_options(&self) -> &ConnectionOptions {
        &self.0.connection_options
    }

    /// How many connections its admission rules have turned away.
    pub fn refusals(&self) -> Refusals {
        self.0.tally.snapshot()
    }

    pub(super) fn tally(&self) -> &Arc<Tally> {
        &self.0.tally
    }

    pub(super) fn home(&self) -> &EventLoop {
        &self.0.home
    }

    pub(super) fn workers(&self) -> &[(EventLoop, Arc<Settings>)] {
        &self.0.workers
    }

    /// Stops accepting, and leaves open connections alone. The promise is kept when the address is free.
    pub fn close(&self) -> Result<Promise<()>> {
        self.0.home.0.common.process.check()?;
        let _ = self.0.home.post(Task::Unlisten(self.clone()));
        Ok(self.closed())
    }

    pub(crate) fn closed(&self) -> Promise<()> {
        self.0.closed.clone()
    }
}

impl PartialEq for Listener {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Listener({})", self.address())
    }
}

impl Bound {
    /// Accepts on `home`, and hands the connections to `workers` in turn.
    pub(crate) fn serve(
        self,
        home: &EventLoop,
        workers: &[EventLoop],
        connection: &ConnectionOptions,
        setup: impl Fn(&Pipeline) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Listener> {
        let (closed, completer) = Promise::on_loop(home.0.clone(), None);
        let (address, options, connection_options) =
            (self.address.clone(), self.options.clone(), self.applied.clone());
        let tally = Arc::default();
        let door = Door::new(&options, &address, &tally)?.map(Box::new);
        let workers: Vec<_> =
            workers.iter().map(|it| (it.clone(), it.settings(connection.clone(), true, false))).collect();
        let listener = Listener(Arc::new(Shared {
            address,
            options,
            connection_options,
            home: home.clone(),
            tally,
            workers: workers.clone(),
            closed,
        }));
        let service = Service { setup: Box::new(setup), workers, inherits_options: self.hands_options_down };
        let acceptor =
            Acceptor::new(self, listener.clone(), service, door, home.0.common.descriptor_floor, completer);
        home.post(Task::Listen(Box::new(acceptor))).map(|()| listener)
    }
}
