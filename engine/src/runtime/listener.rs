//! The handle to a listening socket that any thread may hold.

use std::fmt;
use std::sync::Arc;

use super::acceptor::{Acceptor, Service};
use super::tasks::Task;
use super::{Bound, EventLoop};
use crate::options::options;
use crate::{Address, ConnectionOptions, Pipeline, Promise, Result};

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
    }
}

/// A listening socket. It listens until it is closed or its engine stops; dropping the handle does neither.
#[derive(Clone)]
pub struct Listener(Arc<Shared>);

struct Shared {
    address: Address,
    options: ListenerOptions,
    connection_options: ConnectionOptions,
    home: EventLoop,
    closed: Promise<()>,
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

    /// Stops accepting, and leaves open connections alone. The promise is kept when the address is free.
    pub fn close(&self) -> Result<Promise<()>> {
        self.0.home.0.common.process.check()?;
        let _ = self.0.home.post(Task::Unlisten(self.clone()));
        Ok(self.0.closed.clone())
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
        let listener =
            Listener(Arc::new(Shared { address, options, connection_options, home: home.clone(), closed }));
        let workers =
            workers.iter().map(|it| (it.clone(), it.settings(connection.clone(), true, false))).collect();
        let service = Service { setup: Box::new(setup), workers, inherits_options: self.hands_options_down };
        let acceptor =
            Acceptor::new(self, listener.clone(), service, home.0.common.descriptor_floor, completer);
        home.post(Task::Listen(Box::new(acceptor))).map(|()| listener)
    }
}
