//! Binds a listening socket, and the handle to it that any thread may hold.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use socket2::{SockAddr, Socket};

use super::acceptor::{Acceptor, Service};
use super::tasks::Task;
use super::{Common, EventLoop, socket_options};
use crate::options::options;
use crate::pipeline::blocking::ensure_may_block;
use crate::sys::socket as sys;
use crate::{Address, ConnectionOptions, Error, Pipeline, Promise, Result};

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

/// A socket that listens, and has no loop yet.
pub(crate) struct Bound {
    pub(super) socket: Socket,
    address: Address,
    options: ListenerOptions,
    applied: ConnectionOptions,
    _file: Option<SocketFile>,
}

impl Bound {
    /// Binds `address`, or for a name the first of its addresses that this host has.
    pub(crate) fn new(
        address: &Address,
        options: &ListenerOptions,
        connection: &ConnectionOptions,
        common: &Common,
    ) -> Result<Self> {
        let mut candidates = match address {
            Address::Name(host, port) => {
                ensure_may_block("listening on a host name")?;
                common.resolver.resolve(host, *port)?
            }
            _ => vec![address.clone()],
        }
        .into_iter()
        .peekable();
        loop {
            let candidate = candidates.next().expect("there is always an address");
            match Self::bind(&candidate, options, connection) {
                // Moving on from a busy port would start a second server beside the first.
                Err(error) if error.kind() != io::ErrorKind::AddrInUse && candidates.peek().is_some() => {}
                result => {
                    return result.map_err(|error| Error::io(format_args!("listen on {address}"), &error));
                }
            }
        }
    }

    fn bind(address: &Address, asked: &ListenerOptions, connection: &ConnectionOptions) -> io::Result<Self> {
        let system = address.to_system()?;
        let socket = sys::open(&system)?;
        socket_options::apply(&socket, connection, !system.is_unix())?;
        if !system.is_unix() {
            socket.set_reuse_address(asked.reuse_address)?;
            socket.set_reuse_port(asked.reuse_port)?;
        }
        if system.is_ipv6() {
            socket.set_only_v6(asked.ipv6_only)?;
        }
        match (socket.bind(&system), address.file()) {
            (Err(error), Some(path))
                if error.kind() == io::ErrorKind::AddrInUse && is_left_over(path, &system) =>
            {
                fs::remove_file(path)?;
                socket.bind(&system)?;
            }
            (result, _) => result?,
        }
        let _file = address.file().map(SocketFile::new).transpose()?;
        socket.listen(asked.backlog.map_or(i32::MAX, |backlog| backlog as i32))?;
        let options = ListenerOptions {
            backlog: sys::granted_backlog(&socket),
            reuse_address: socket.reuse_address()?,
            reuse_port: socket.reuse_port()?,
            ipv6_only: system.is_ipv6() && socket.only_v6()?,
            own_loop: asked.own_loop,
        };
        let (address, applied) =
            (Address::from_system(&socket.local_addr()?), socket_options::read_back(&socket, connection)?);
        Ok(Self { socket, address, options, applied, _file })
    }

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
        let workers = workers.iter().map(|it| (it.clone(), it.settings(connection.clone(), true))).collect();
        let acceptor =
            Acceptor::new(self, listener.clone(), Service { setup: Box::new(setup), workers }, completer);
        home.post(Task::Listen(Box::new(acceptor))).map(|()| listener)
    }
}

/// Whether `path` is a socket that a dead process left behind.
fn is_left_over(path: &Path, address: &SockAddr) -> bool {
    let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
    let probe = || sys::open(address)?.connect(address);
    is_socket && probe().is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

/// Removes a Unix socket's file when dropped, unless another has taken its place.
struct SocketFile {
    path: PathBuf,
    identity: (u64, u64),
}

impl SocketFile {
    fn new(path: &Path) -> io::Result<Self> {
        Ok(Self { path: std::path::absolute(path)?, identity: Self::identify(path)? })
    }

    fn identify(path: &Path) -> io::Result<(u64, u64)> {
        fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if Self::identify(&self.path).is_ok_and(|identity| identity == self.identity) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
