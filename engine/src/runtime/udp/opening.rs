//! Makes UDP sockets, and starts their channels.

use std::io;
use std::os::fd::RawFd;
use std::sync::Arc;

use socket2::{SockAddr, Socket};

use super::UdpOptions;
use crate::options::{Options, invalid};
use crate::runtime::binding::bind_first;
use crate::runtime::socket_options;
use crate::sys::{datagram as sys, descriptor};
use crate::{Address, Connecting, Error, EventLoop, IntoAddress, Pipeline, Result};

impl EventLoop {
    /// Binds a UDP socket that talks to any peer. Its messages, in and out, are [`Datagram`](super::Datagram)s.
    ///
    /// The socket is bound when this returns, so the channel has its local address. `setup` runs on the
    /// calling thread, and its error goes to the promise. Since all peers share the channel, an error that
    /// no handler takes is logged and closes nothing.
    ///
    /// ```
    /// use ferrule::{Datagram, on_message};
    ///
    /// let engine = ferrule::Engine::start(Default::default())?;
    /// let pong = on_message(|cx, message| cx.reply(Datagram::of(message)?, "pong"));
    /// let bound = engine.bind_udp("127.0.0.1:0", Default::default(), |it| it.add(pong).map(drop))?;
    /// println!("bound to {:?}", bound.channel().local_address()?);
    /// # Ok::<(), ferrule::Error>(())
    /// ```
    pub fn bind_udp(
        &self,
        address: impl IntoAddress,
        options: UdpOptions,
        setup: impl FnOnce(&Pipeline) -> Result<()>,
    ) -> Result<Connecting> {
        let address = self.check_udp(address, &options)?;
        let failure = |error| Error::io(format_args!("bind to {address}"), &error);
        let mut candidates = self.0.common.resolver.local_candidates(&address)?;
        prefer_ipv4(&mut candidates);
        let socket = bind_first(&candidates, |it| bind(it, &options, self.0.common.descriptor_floor))
            .map_err(failure)?;
        let local = Address::from_system(&socket.local_addr().map_err(failure)?);
        let channel = self.new_channel(local.clone(), options.for_channel(), true, true);
        channel.set_connected(None, Arc::new(local), None);
        Ok(self.start(channel, Some(socket), Some(options), setup))
    }

    /// Like [`connect`](Self::connect), for a UDP socket that talks to this one peer. Its messages are
    /// plain bytes, one datagram each. Nothing is sent to connect, so it succeeds even if nobody listens.
    pub fn connect_udp(
        &self,
        address: impl IntoAddress,
        options: UdpOptions,
        setup: impl FnOnce(&Pipeline) -> Result<()>,
    ) -> Result<Connecting> {
        let address = self.check_udp(address, &options)?;
        let channel = self.new_channel(address, options.for_channel(), false, true);
        Ok(self.start(channel, None, Some(options), setup))
    }

    fn check_udp(&self, address: impl IntoAddress, options: &UdpOptions) -> Result<Address> {
        options.validate()?;
        self.0.common.check_running()?;
        match address.into_address()? {
            path @ Address::Unix(_) => Err(invalid(format!("UDP needs a host and a port, not {path}"))),
            address => Ok(address),
        }
    }
}

/// UDP cannot tell which of a name's addresses has a listener, and an IPv4 one is the likelier.
pub(in crate::runtime) fn prefer_ipv4(addresses: &mut [Address]) {
    addresses.sort_by_key(|address| matches!(address, Address::Ip(ip) if ip.is_ipv6()));
}

pub(in crate::runtime) fn connect(
    address: &Address,
    options: &UdpOptions,
    floor: RawFd,
) -> io::Result<Socket> {
    let address = address.to_system()?;
    let socket = open(&address, options, floor)?;
    socket.connect(&address).map(|()| socket)
}

fn bind(address: &Address, options: &UdpOptions, floor: RawFd) -> io::Result<Socket> {
    let address = address.to_system()?;
    let socket = open(&address, options, floor)?;
    if address.as_socket().is_some_and(|it| it.ip().to_canonical().is_unspecified()) {
        sys::ask_for_local_addresses(&socket)?;
    }
    socket.set_reuse_port(options.reuse_port)?;
    socket.bind(&address).map(|()| socket)
}

fn open(address: &SockAddr, options: &UdpOptions, floor: RawFd) -> io::Result<Socket> {
    let mut socket = sys::open(address.domain())?;
    descriptor::lift(&mut socket, floor)?;
    socket_options::apply(&socket, &options.for_channel(), false)?;
    socket.set_broadcast(options.broadcast)?;
    if address.is_ipv6() {
        socket.set_only_v6(options.ipv6_only)?;
    }
    Ok(socket)
}
