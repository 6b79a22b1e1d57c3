//! What becomes of the sockets in the lobby.

use std::io;
use std::time::Instant;

use socket2::Socket;

use super::lobby::Guest;
use super::proxy_header::{self, Progress};
use super::refusals::Cause;
use super::{Admitted, Door};
use crate::Address;
use crate::channel::Seat;
use crate::sys::socket as sys;

/// What a refused client's input may cost in one turn.
const DISCARD_SIZE: usize = 16 << 10;
const DISCARDS_PER_TURN: usize = 8;

/// A trusted proxy's connection, whose client is not known yet.
pub(super) struct Proxied {
    proxy: Address,
    seat: Option<Seat>,
    header: Vec<u8>,
}

enum Input {
    Ended,
    Drained,
    Left,
}

impl Door {
    pub(super) fn await_header(
        &mut self,
        socket: Socket,
        proxy: Address,
        seat: Option<Seat>,
        now: Instant,
    ) -> Option<Admitted> {
        let state = Proxied { proxy, seat, header: Vec::new() };
        let mut guest = Guest { socket, deadline: now + self.options.proxy_timeout, state };
        // The header has usually come with the connection.
        match proxy_header::read(&guest.socket, &mut guest.state.header, &mut self.scratch) {
            Progress::Incomplete => self.lobby.as_mut()?.add(&mut self.proxied, guest),
            progress => return self.judge_header(guest, progress, now),
        }
        None
    }

    fn judge_header(&mut self, guest: Guest<Proxied>, progress: Progress, now: Instant) -> Option<Admitted> {
        let Guest { socket, state: Proxied { proxy, mut seat, .. }, .. } = guest;
        let (peer, proxy) = match progress {
            Progress::Complete(Some(client)) => (Address::Ip(client), Some(proxy)),
            Progress::Complete(None) => (proxy, None),
            Progress::Left => return None,
            Progress::Bad(fault) => {
                drop(seat);
                return self.refuse(socket, &proxy, Cause::ProxyHeader(fault), now);
            }
            Progress::Incomplete => {
                drop(seat);
                return self.refuse(socket, &proxy, Cause::ProxyHeader(proxy_header::LATE), now);
            }
        };
        match self.check_lists(&peer).and_then(|()| self.check_address(&peer, &mut seat)) {
            Ok(()) => Some(self.admitted(socket, peer, seat, proxy)),
            Err(cause) => {
                drop(seat);
                self.refuse(socket, &peer, cause, now)
            }
        }
    }

    /// Closing a socket with unread input would send a reset, which can destroy the goodbye on its way.
    /// So the socket stays, and discards what comes, until the client has closed its side.
    pub(super) fn say_goodbye(&mut self, socket: Socket, now: Instant) {
        let goodbye = &self.options.goodbye;
        let is_sent =
            sys::send(&socket, &[io::IoSlice::new(goodbye)]).is_ok_and(|sent| sent == goodbye.len());
        if !is_sent || socket.shutdown(std::net::Shutdown::Write).is_err() {
            return sys::reset(&socket);
        }
        let Some(lobby) = &mut self.lobby else { return };
        let is_full = self.leaving.len() >= self.options.max_goodbyes;
        lobby.remove_oldest(&mut self.leaving, |_| is_full).inspect(|oldest| _ = discard(&oldest.socket));
        lobby.add(
            &mut self.leaving,
            Guest { socket, deadline: now + self.options.goodbye_timeout, state: () },
        );
    }

    /// Reads what has come, and sends away those who are late. Returns whether there may be more to do.
    pub(in crate::runtime) fn tend(&mut self, now: Instant, admitted: &mut Vec<Admitted>) -> bool {
        let has_guests = self.proxied.len() + self.leaving.len() > 0;
        let Some((ready, has_more)) = self.lobby.as_mut().filter(|_| has_guests).map(|lobby| lobby.look())
        else {
            return false;
        };
        admitted.extend(ready.into_iter().filter_map(|number| self.hear(number, now)));
        while let Some(mut late) = self
            .lobby
            .as_ref()
            .and_then(|lobby| lobby.remove_oldest(&mut self.proxied, |it| it.deadline <= now))
        {
            // A loop that was held up is not the proxy's fault.
            let progress = proxy_header::read(&late.socket, &mut late.state.header, &mut self.scratch);
            admitted.extend(self.judge_header(late, progress, now));
        }
        self.dismiss(|deadline| deadline <= now);
        has_more
    }

    fn hear(&mut self, number: usize, now: Instant) -> Option<Admitted> {
        let lobby = self.lobby.as_ref()?;
        if let Some(guest) = self.leaving.get(number) {
            match discard(&guest.socket) {
                Input::Ended => drop(lobby.remove(&mut self.leaving, number)),
                Input::Drained => {}
                Input::Left => lobby.look_again(number, &guest.socket),
            }
            return None;
        }
        let guest = self.proxied.get(number)?;
        match proxy_header::read(&guest.socket, &mut guest.state.header, &mut self.scratch) {
            Progress::Incomplete => None,
            progress => {
                let guest = lobby.remove(&mut self.proxied, number)?;
                self.judge_header(guest, progress, now)
            }
        }
    }

    fn dismiss(&mut self, is_due: impl Fn(Instant) -> bool) {
        let Some(lobby) = &self.lobby else { return };
        while let Some(guest) = lobby.remove_oldest(&mut self.leaving, |it| is_due(it.deadline)) {
            discard(&guest.socket);
        }
    }

    /// Those that wait for a header get a reset, like the connections in the kernel's queue.
    pub(in crate::runtime) fn close(mut self) {
        self.dismiss(|_| true);
        while let Some(guest) =
            self.lobby.as_ref().and_then(|it| it.remove_oldest(&mut self.proxied, |_| true))
        {
            sys::reset(&guest.socket);
        }
    }
}

fn discard(socket: &Socket) -> Input {
    let mut room = [0; DISCARD_SIZE];
    for _ in 0..DISCARDS_PER_TURN {
        match sys::receive(socket, &mut [], &mut room) {
            Ok(1..) => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Input::Drained,
            _ => return Input::Ended,
        }
    }
    Input::Left
}
