//! Starts a connect, from any thread.

use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use socket2::Socket;

use super::connector::Connector;
use super::stopped;
use super::tasks::Task;
use super::{EventLoop, UdpOptions, adopting};
use crate::options::Options;
use crate::{Address, Channel, ConnectionOptions, IntoAddress, Pipeline, Promise, Result};

/// A connect in progress.
#[derive(Clone, Debug)]
#[must_use = "a failed connect is reported only through its promise"]
pub struct Connecting {
    channel: Channel,
    promise: Promise<Channel>,
}

impl Connecting {
    /// The channel. It takes writes already, and sends them once it is connected.
    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    /// Kept after the open event. If it fails, no handler has heard of the channel.
    pub fn promise(&self) -> &Promise<Channel> {
        &self.promise
    }

    /// Waits for the channel to open.
    pub fn wait(&self, timeout: Duration) -> Result<Channel> {
        self.promise.wait(timeout)
    }

    /// Gives up the connect. Returns false if it has ended already.
    pub fn cancel(&self) -> bool {
        self.promise.cancel()
    }
}

impl EventLoop {
    /// Connects from this loop. A name is resolved on another thread, and each of its addresses is tried.
    ///
    /// `setup` runs on the calling thread before this returns, so that early writes pass through its
    /// handlers. Its error goes to the promise.
    pub fn connect(
        &self,
        address: impl IntoAddress,
        options: ConnectionOptions,
        setup: impl FnOnce(&Pipeline) -> Result<()>,
    ) -> Result<Connecting> {
        let address = address.into_address()?;
        options.validate()?;
        self.0.common.check_may_connect()?;
        Ok(self.start(self.new_channel(address, options, false, false), None, None, setup))
    }

    /// Like [`connect`](Self::connect), with a socket that is connected already. The channel behaves as
    /// an accepted one.
    ///
    /// The engine takes a copy of the descriptor and makes the socket non-blocking. Close your own.
    pub fn adopt(
        &self,
        socket: &impl AsRawFd,
        options: ConnectionOptions,
        setup: impl FnOnce(&Pipeline) -> Result<()>,
    ) -> Result<Connecting> {
        options.validate()?;
        self.0.common.check_running()?;
        let socket = adopting::adopt(socket.as_raw_fd(), false, &options, &self.0.common)?;
        let channel = self.new_channel(Address::from_system(&socket.peer_addr()?), options, true, false);
        Ok(self.start(channel, Some(socket), None, setup))
    }

    pub(super) fn new_channel(
        &self,
        peer: Address,
        options: ConnectionOptions,
        accepted: bool,
        datagrams: bool,
    ) -> Channel {
        Channel::new(self.settings(options, accepted, datagrams), peer)
    }

    pub(super) fn start(
        &self,
        channel: Channel,
        adopted: Option<Socket>,
        udp: Option<UdpOptions>,
        setup: impl FnOnce(&Pipeline) -> Result<()>,
    ) -> Connecting {
        let deadline = Instant::now() + channel.settings().options.connect_timeout;
        let address = channel.peer_address().expect("this process has just made the channel");
        let to_abort = channel.clone();
        let (promise, opening) =
            Promise::on_loop(self.0.clone(), Some(Box::new(move || drop(to_abort.abort()))));

        let connector = Box::new(Connector::new(channel.clone(), opening, address, adopted, udp, deadline));
        if let Err(error) = channel.set_up(setup) {
            connector.fail(error);
        } else if let Err(connector) = self.0.inbox.push_with(connector, Task::Connect) {
            connector.fail(stopped());
        }
        Connecting { channel, promise }
    }
}
