//! Counts a listener's connections: in all, by address, and those that have not logged in.
//!
//! Only the listener's loop takes seats, so a limit that it has just checked still holds. Any loop
//! gives them back.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::sync::Mutex;

#[derive(Default)]
pub(crate) struct Seats {
    taken: AtomicUsize,
    unauthenticated: AtomicUsize,
    /// An address is here only while it has a connection.
    by_address: Mutex<HashMap<IpAddr, usize>>,
}

/// One connection's place in the counts, until it is dropped.
pub(crate) struct Seat {
    seats: Arc<Seats>,
    address: Option<IpAddr>,
    is_authenticated: bool,
}

impl Seats {
    pub(crate) fn taken(&self) -> usize {
        self.taken.load(Ordering::Acquire)
    }

    pub(crate) fn unauthenticated(&self) -> usize {
        self.unauthenticated.load(Ordering::Acquire)
    }

    pub(crate) fn take(self: &Arc<Self>) -> Seat {
        self.taken.fetch_add(1, Ordering::AcqRel);
        self.unauthenticated.fetch_add(1, Ordering::AcqRel);
        Seat { seats: self.clone(), address: None, is_authenticated: false }
    }
}

impl Seat {
    /// Counts the seat towards `address`, unless that has `most` already.
    pub(crate) fn assign(&mut self, address: IpAddr, most: usize) -> bool {
        let mut by_address = self.seats.by_address.lock();
        let has_room = by_address.get(&address).map_or(0, |count| *count) < most;
        if has_room {
            *by_address.entry(address).or_default() += 1;
            self.address = Some(address);
        }
        has_room
    }

    pub(super) fn authenticate(&mut self) {
        if !std::mem::replace(&mut self.is_authenticated, true) {
            self.seats.unauthenticated.fetch_sub(1, Ordering::AcqRel);
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.authenticate();
        self.seats.taken.fetch_sub(1, Ordering::AcqRel);
        let Some(address) = self.address else { return };
        let mut by_address = self.seats.by_address.lock();
        let Entry::Occupied(mut count) = by_address.entry(address) else { return };
        *count.get_mut() -= 1;
        if *count.get() == 0 {
            count.remove();
        }
        let left = by_address.len();
        if left * 4 <= by_address.capacity() {
            by_address.shrink_to(left * 2);
        }
    }
}

#[cfg(all(test, not(feature = "loom")))]
mod tests {
    use std::net::Ipv6Addr;

    use super::*;

    #[test]
    fn addresses_that_have_gone_leave_no_memory() {
        let seats = Arc::<Seats>::default();
        let seat_for = |number: u128| {
            let mut seat = seats.take();
            seat.assign(Ipv6Addr::from(number / 2).into(), 1).then_some(seat)
        };
        let mut all: Vec<_> = (0..20_000).filter_map(seat_for).collect();
        assert_eq!((all.len(), seats.taken(), seats.unauthenticated()), (10_000, 10_000, 10_000));
        all.truncate(10);
        assert!(seats.by_address.lock().capacity() < 100);
        all.clear();
        assert_eq!((seats.by_address.lock().capacity(), seats.taken(), seats.unauthenticated()), (0, 0, 0));
    }
}
