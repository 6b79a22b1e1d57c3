//! Receives a batch of datagrams, as messages.

use std::collections::VecDeque;
use std::io;

use socket2::Socket;

use super::options::LARGEST_DATAGRAM;
use super::reports::{Reports, report, undelivered};
use super::{Datagram, UdpOptions};
use crate::buffer::Buffer;
use crate::channel::Received;
use crate::pipeline::Item;
use crate::sys::datagram::{self as sys, BATCH, Batch, Route};
use crate::{Error, ErrorKind, OwnedMessage};

/// A datagram of this size takes its room with it. A smaller one is copied, so that it pins little.
const KEEPS_ROOM_FROM: usize = LARGEST_DATAGRAM / 4 + 1;

/// With two rooms, a single datagram shows that the socket is drained.
const FEWEST_ROOMS: usize = 2;

/// The buffers that a loop lends to its UDP channels, each for one datagram.
#[derive(Default)]
pub(in crate::runtime) struct Rooms(Vec<Buffer>);

pub(super) struct Receiver {
    max_size: usize,
    is_connected: bool,
    /// How many rooms to offer. Each costs a little to prepare, so this follows the traffic.
    batch: usize,
    /// The poller has seen an error on the socket.
    pub(super) has_errors: bool,
}

impl Receiver {
    pub(super) fn new(options: &UdpOptions, is_connected: bool) -> Self {
        Self { max_size: options.max_datagram_size, is_connected, batch: FEWEST_ROOMS, has_errors: false }
    }

    pub(super) fn receive(
        &mut self,
        socket: &Socket,
        Rooms(rooms): &mut Rooms,
        reports: &mut Reports,
        items: &mut VecDeque<Item>,
    ) -> Received {
        if std::mem::take(&mut self.has_errors) {
            reports.add_icmp_errors(socket);
        }
        if rooms.len() < self.batch {
            rooms.resize_with(self.batch, || Buffer::internal(0));
        }
        let mut arrived = Batch::new();
        let offered = rooms[..self.batch].iter_mut().map(|room| {
            // Only now, so that a room which a datagram took is most often back in the pool, and still warm.
            room.make_room(LARGEST_DATAGRAM);
            &mut room.spare_mut()[..self.max_size]
        });
        let is_drained = match sys::receive(socket, offered, &mut arrived) {
            Ok(()) => arrived.len() < self.batch,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => true,
            Err(error) => {
                // The queue of errors says more, unless it had no room for this one.
                if !reports.add_icmp_errors(socket) {
                    reports.add(undelivered(None, &error));
                }
                false
            }
        };
        reports.hand_over(items);
        items.extend(arrived.iter().zip(rooms).map(|(&(route, len), room)| self.item(route, len, room)));

        if arrived.len() == self.batch {
            self.batch = BATCH.min(self.batch * 2);
        } else if arrived.len() * 4 < self.batch {
            self.batch = FEWEST_ROOMS.max(self.batch - 1);
        }
        Received { bytes: arrived.iter().map(|(_, len)| len).sum(), is_drained }
    }

    #[inline]
    fn item(&self, route: Route, len: usize, room: &mut Buffer) -> Item {
        if len > self.max_size {
            return report(self.too_long(route, len));
        }
        let bytes = if len >= KEEPS_ROOM_FROM {
            room.commit(len);
            std::mem::replace(room, Buffer::internal(0))
        } else {
            let mut copy = Buffer::internal(len);
            copy.extend(&room.spare_mut()[..len]);
            copy
        };
        Item::Message(match route.peer.filter(|_| !self.is_connected) {
            Some(peer) => OwnedMessage::Object(Datagram::received(bytes, peer, route.local).into()),
            None => OwnedMessage::Binary(bytes),
        })
    }

    #[cold]
    fn too_long(&self, route: Route, len: usize) -> Error {
        let (from, limit) =
            (route.peer.map(|peer| format!(" from {peer}")).unwrap_or_default(), self.max_size);
        let text = format!(
            "dropped a datagram of {len} bytes{from}, which is past the max_datagram_size of {limit}"
        );
        Error::new(ErrorKind::TruncatedFrame, text)
    }
}
