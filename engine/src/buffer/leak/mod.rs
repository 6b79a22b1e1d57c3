//! Leak tracking: where the references that are still alive were made.

mod mode;
mod report;
mod shutdown;
mod site;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use mode::{LeakTracking, leak_tracking, set_leak_tracking};
pub use report::{LeakReport, LeakSite, leak_report};
pub(crate) use shutdown::LeakWatch;
pub use shutdown::log_leaks;
use site::Site;
pub use site::set_site_provider;
use slab::Slab;

use crate::sys::fork::{PerProcess, Process};

static RECORDS: PerProcess<Mutex<Slab<Record>>> = PerProcess::new();

#[derive(Clone)]
struct Record {
    site: Arc<Site>,
    bytes: usize,
    is_due_at_shutdown: bool,
}

fn records() -> MutexGuard<'static, Slab<Record>> {
    RECORDS.get().lock().unwrap_or_else(PoisonError::into_inner)
}

/// What leak tracking knows about one reference.
pub(super) enum Tracking {
    /// The engine's own, like everything derived from it.
    Internal,
    /// Has never held bytes, and is sampled when the user first writes to it.
    Undecided,
    /// The user's, but passed over.
    Unsampled,
    Recorded(Ticket),
}

impl Tracking {
    /// For a reference that the user is making now.
    #[inline]
    pub(super) fn begin(bytes: usize) -> Self {
        if mode::should_record() { Self::record(bytes) } else { Self::Unsampled }
    }

    #[cold]
    fn record(bytes: usize) -> Self {
        let site = Arc::new(Site::capture());
        let record = Record { is_due_at_shutdown: shutdown::belongs_to_engines(&site), site, bytes };
        let mut records = records();
        // With more live records than keys, one more would tell nobody anything.
        let Ok(key) = u32::try_from(records.vacant_key()) else { return Self::Unsampled };
        records.insert(record);
        Self::Recorded(Ticket { key, process: Process::current() })
    }

    /// For a clone or slice of this reference.
    #[inline]
    pub(super) fn derive(&self, bytes: usize) -> Self {
        match self {
            Self::Internal => Self::Internal,
            Self::Undecided if bytes == 0 => Self::Undecided,
            _ => Self::begin(bytes),
        }
    }

    pub(super) fn decide(&mut self, bytes: usize) {
        if matches!(self, Self::Undecided) {
            *self = Self::begin(bytes);
        }
    }

    pub(super) fn resize(&self, bytes: usize) {
        if let Self::Recorded(ticket) = self
            && ticket.process.is_current()
        {
            records()[ticket.key as usize].bytes = bytes;
        }
    }
}

/// Keeps a record alive. In a forked child it means nothing, as the records start afresh.
pub(super) struct Ticket {
    key: u32,
    process: Process,
}

impl Drop for Ticket {
    #[cold]
    fn drop(&mut self) {
        if self.process.is_current() {
            records().remove(self.key as usize);
        }
    }
}
