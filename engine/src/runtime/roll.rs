//! The listeners of an engine, and their figures.

use std::sync::Arc;

use socket2::Socket;

use super::Refusals;
use super::admission::Tally;
use crate::Address;
use crate::stats::Total;
use crate::sync::Mutex;
use crate::sys::socket::{Lent, tcp_info};

#[derive(Default)]
pub(crate) struct Roll(Mutex<Vec<(Arc<Counts>, Lent)>>);

/// Only the listener's loop adds to them.
pub(super) struct Counts {
    address: Address,
    tally: Arc<Tally>,
    pub(super) accepted: Total,
    pub(super) accept_errors: Total,
}

/// A listener's place on the roll. It has to be dropped before the socket is closed.
pub(super) struct Enrolment {
    roll: Arc<Roll>,
    pub(super) counts: Arc<Counts>,
}

pub(crate) struct ListenerFigures {
    pub(crate) address: String,
    pub(crate) accepted: u64,
    pub(crate) accept_errors: u64,
    pub(crate) refusals: Refusals,
    /// The length of the kernel's accept queue and its limit, for TCP.
    pub(crate) queue: Option<(u32, u32)>,
}

impl Roll {
    pub(super) fn enrol(self: &Arc<Self>, address: Address, tally: Arc<Tally>, socket: &Socket) -> Enrolment {
        let counts = Counts { address, tally, accepted: Total::default(), accept_errors: Total::default() };
        let counts = Arc::new(counts);
        self.0.lock().push((counts.clone(), Lent::new(socket)));
        Enrolment { roll: self.clone(), counts }
    }

    /// In the order in which the listeners were made.
    pub(crate) fn figures(&self) -> Vec<ListenerFigures> {
        let read = |(counts, socket): &(Arc<Counts>, Lent)| ListenerFigures {
            address: counts.address.to_string(),
            accepted: counts.accepted.get(),
            accept_errors: counts.accept_errors.get(),
            refusals: counts.tally.snapshot(),
            // For a listener, Linux reports them in these fields.
            queue: socket.inspect(tcp_info).map(|info| (info.tcpi_unacked, info.tcpi_sacked)),
        };
        self.0.lock().iter().map(read).collect()
    }
}

impl Drop for Enrolment {
    fn drop(&mut self) {
        self.roll.0.lock().retain(|(counts, _)| !Arc::ptr_eq(counts, &self.counts));
    }
}
