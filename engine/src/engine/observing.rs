//! An engine's metrics, and its admin endpoint.

use std::thread::JoinHandle;

use super::Engine;
use crate::observe::{ChannelInfo, ChannelOrder, Snapshot};
use crate::sync::Mutex;
use crate::{Listener, Result, Stats};

impl Engine {
    /// The engine's main figures. Unlike a snapshot, they cost the same however many channels it has.
    pub fn stats(&self) -> Stats {
        let stats = Stats { buffered_bytes: self.common.budget.used() as u64, ..Stats::default() };
        self.loops.iter().fold(stats, |stats, it| it.counters().add_to(stats))
    }

    /// All of the engine's metrics. Any thread may ask, after the stop too. It looks at every channel, and
    /// waits for no loop.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.observer.snapshot()
    }

    /// [Inspects](crate::Channel::inspect) the first `limit` channels in this order.
    pub fn inspect_channels(&self, order: ChannelOrder, limit: usize) -> Result<Vec<ChannelInfo>> {
        self.observer.inspect_channels(order, limit)
    }
}

#[cfg(feature = "http")]
impl Engine {
    /// Serves `/metrics`, `/metrics.json`, `/healthz` and `/channels` on 127.0.0.1, from a thread of its own.
    /// It answers while loops are blocked and while the engine drains. It ends when the engine has stopped,
    /// or when the listener is closed.
    pub fn serve_admin(&self, port: u16) -> Result<Listener> {
        self.serve_admin_on(("127.0.0.1", port))
    }

    /// Like [`serve_admin`](Self::serve_admin), on any address. Whoever can reach that sees the peers'
    /// addresses: the endpoint has no login.
    pub fn serve_admin_on(&self, address: impl crate::IntoAddress) -> Result<Listener> {
        self.common.check_running()?;
        let (listener, thread) = crate::observe::admin::serve(&self.observer, &address.into_address()?)?;
        let mut admins = self.owned()?.admins.0.lock();
        admins.retain(|(_, thread)| !thread.is_finished());
        admins.push((listener.clone(), thread));
        drop(admins);
        let to_close = listener.clone();
        self.stopped.on_done(move |_| _ = to_close.close())?;
        Ok(listener)
    }
}

/// An engine's admin endpoints, with their threads.
#[derive(Default)]
pub(super) struct Admins(Mutex<Vec<(Listener, JoinHandle<()>)>>);

impl Admins {
    pub(super) fn join(&self) {
        let admins = std::mem::take(&mut *self.0.lock());
        for (listener, thread) in admins {
            let _ = listener.close();
            let _ = thread.join();
        }
    }
}
