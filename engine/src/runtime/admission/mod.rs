//! Decides which of a listener's connections become channels, on the loop that accepts them.

mod lobby;
mod networks;
mod proxy_header;
mod refusals;
mod waiting;

use std::net::{IpAddr, Ipv6Addr};
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use socket2::Socket;

use self::lobby::{Line, Lobby};
pub use self::networks::Networks;
pub(super) use self::proxy_header::LONGEST_LINE;
use self::refusals::Cause;
pub use self::refusals::Refusals;
pub(super) use self::refusals::Tally;
use self::waiting::Proxied;
use super::ListenerOptions;
use crate::channel::Rate;
use crate::channel::{Seat, Seats, Terms};
use crate::sys::socket as sys;
use crate::{Address, Error, log};

const WARN_EVERY: Duration = Duration::from_secs(60);

/// The admission rules of one listener. A listener that has none has no door.
pub(super) struct Door {
    options: ListenerOptions,
    address: Address,
    /// Only if some limit needs the counts.
    seats: Option<Arc<Seats>>,
    rate: Option<Rate>,
    tally: Arc<Tally>,
    lobby: Option<Lobby>,
    proxied: Line<Proxied>,
    leaving: Line<()>,
    /// Room for one PROXY header.
    scratch: Box<[u8]>,
    warned_at: Option<Instant>,
}

pub(super) struct Admitted {
    pub(super) socket: Socket,
    pub(super) peer: Address,
    pub(super) terms: Option<Box<Terms>>,
}

impl Door {
    pub(super) fn new(
        options: &ListenerOptions,
        address: &Address,
        tally: &Arc<Tally>,
    ) -> crate::Result<Option<Self>> {
        let counts =
            options.max_connections.or(options.max_per_address).or(options.max_unauthenticated).is_some();
        let has_lists = options.allow.is_some() || options.deny.is_some();
        let has_login = options.login_timeout.is_some() || options.login_max_frame.is_some();
        let has_proxies = options.trusted_proxies.is_some();
        if !(counts || has_lists || has_login || has_proxies || options.accept_rate.is_some()) {
            return Ok(None);
        }
        let failure = |error| Error::io(format_args!("listen on {address}"), &error);
        let make_rate = |rate: usize| {
            let burst = options.accept_burst.unwrap_or(rate) as f64 / rate as f64;
            Rate::new(rate, Duration::from_secs_f64(burst), Instant::now())
        };
        Ok(Some(Self {
            options: options.clone(),
            address: address.clone(),
            seats: counts.then(Arc::default),
            rate: options.accept_rate.map(make_rate),
            tally: tally.clone(),
            lobby: (has_proxies || !options.goodbye.is_empty())
                .then(Lobby::new)
                .transpose()
                .map_err(failure)?,
            proxied: Line::new(),
            leaving: Line::new(),
            scratch: vec![0; if has_proxies { options.max_proxy_header } else { 0 }].into(),
            warned_at: None,
        }))
    }

    /// Readable when [`tend`](Self::tend) has work.
    pub(super) fn descriptor(&self) -> Option<RawFd> {
        self.lobby.as_ref().map(Lobby::descriptor)
    }

    /// When `tend` has work although nothing has come.
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.proxied.deadline().into_iter().chain(self.leaving.deadline()).min()
    }

    /// If the accept rate is used up: until when clients have to stay in the kernel's queue.
    pub(super) fn shut_until(&self, now: Instant) -> Option<Instant> {
        let rate = self.rate.as_ref().filter(|_| !self.options.refuse_over_rate)?;
        (rate.available(now) == 0).then(|| rate.next_at(now))
    }

    /// `None` if the connection is refused, or has to wait for its header.
    pub(super) fn admit(&mut self, socket: Socket, peer: Address, now: Instant) -> Option<Admitted> {
        let is_proxy = self.options.trusted_proxies.as_ref().is_some_and(|it| it.contains(&peer));
        match self.find_seat(&peer, is_proxy, now) {
            Ok(seat) if is_proxy => self.await_header(socket, peer, seat, now),
            Ok(seat) => Some(self.admitted(socket, peer, seat, None)),
            Err(cause) => self.refuse(socket, &peer, cause, now),
        }
    }

    /// The rate comes last, so that those who are refused anyway use none of it.
    fn find_seat(&mut self, peer: &Address, is_proxy: bool, now: Instant) -> Result<Option<Seat>, Cause> {
        if !is_proxy {
            self.check_lists(peer)?;
        }
        if let Some(seats) = &self.seats {
            if self.options.max_connections.is_some_and(|most| seats.taken() >= most) {
                return Err(Cause::MaxConnections);
            }
            if self.options.max_unauthenticated.is_some_and(|most| seats.unauthenticated() >= most) {
                return Err(Cause::MaxUnauthenticated);
            }
        }
        let mut seat = self.seats.as_ref().map(Seats::take);
        if !is_proxy {
            self.check_address(peer, &mut seat)?;
        }
        if let Some(rate) = &mut self.rate {
            if rate.available(now) == 0 {
                return Err(Cause::AcceptRate);
            }
            rate.spend(1, now);
        }
        Ok(seat)
    }

    fn check_lists(&self, peer: &Address) -> Result<(), Cause> {
        let is_allowed = self.options.allow.as_ref().is_none_or(|it| it.contains(peer));
        let is_denied = self.options.deny.as_ref().is_some_and(|it| it.contains(peer));
        if is_allowed && !is_denied { Ok(()) } else { Err(Cause::Denied) }
    }

    fn check_address(&self, peer: &Address, seat: &mut Option<Seat>) -> Result<(), Cause> {
        let (Address::Ip(peer), Some(most), Some(seat)) = (peer, self.options.max_per_address, seat) else {
            return Ok(());
        };
        let owner = match peer.ip() {
            IpAddr::V6(ip) => {
                Ipv6Addr::from(ip.to_bits() & u128::MAX << (128 - self.options.ipv6_prefix)).into()
            }
            ip => ip,
        };
        if seat.assign(owner, most) { Ok(()) } else { Err(Cause::MaxPerAddress) }
    }

    fn admitted(
        &self,
        socket: Socket,
        peer: Address,
        seat: Option<Seat>,
        proxy: Option<Address>,
    ) -> Admitted {
        let ListenerOptions { login_timeout, login_max_frame, .. } = self.options;
        let has_terms =
            seat.is_some() || proxy.is_some() || login_timeout.is_some() || login_max_frame.is_some();
        let login_timeout = login_timeout.map(|timeout| (timeout, self.tally.login_timeouts.clone()));
        let terms = has_terms.then(|| Box::new(Terms { seat, proxy, login_timeout, login_max_frame }));
        Admitted { socket, peer, terms }
    }

    fn refuse(&mut self, socket: Socket, peer: &Address, cause: Cause, now: Instant) -> Option<Admitted> {
        self.tally.count(cause);
        if self.warned_at.is_none_or(|last| now - last >= WARN_EVERY) {
            self.warned_at = Some(now);
            let (address, why) = (&self.address, cause.describe());
            log::warning!("refused {peer} on {address}: {why}; for a minute, refusals are only counted");
        }
        if self.options.goodbye.is_empty() || matches!(cause, Cause::ProxyHeader(_)) {
            sys::reset(&socket);
        } else {
            self.say_goodbye(socket, now);
        }
        None
    }
}
