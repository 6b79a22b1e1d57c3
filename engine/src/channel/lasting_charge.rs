//! Counts memory that outlasts connections, such as a client's queue, against the engine's budget.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Budget;
use super::memory_charge::{STEP, is_out_of_step};

/// Memory that no close would free, from [`EventLoop::lasting_charge`](crate::EventLoop::lasting_charge).
/// Its holder has to stop growing while it [is spent](Self::is_spent). The default counts nowhere.
#[derive(Default)]
pub struct LastingCharge {
    budget: Option<Arc<Budget>>,
    charged: usize,
}

impl LastingCharge {
    pub(crate) fn new(budget: Arc<Budget>) -> Self {
        Self { budget: Some(budget), charged: 0 }
    }

    /// Says how many bytes are held now.
    #[inline]
    pub fn set(&mut self, bytes: usize) {
        if is_out_of_step(self.charged, bytes)
            && let Some(budget) = &self.budget
        {
            budget.adjust(self.charged, bytes);
            budget.lasting.fetch_add(bytes.wrapping_sub(self.charged), Ordering::Relaxed);
            self.charged = bytes;
        }
    }

    /// Whether a queue of `bytes` may not grow, because all such memory together has taken a quarter of the
    /// budget: from half on, closed channels lose their unhandled messages. A small queue always may, so that
    /// no holder is shut out by the others.
    #[inline]
    pub fn is_spent(&self, bytes: usize) -> bool {
        bytes >= STEP
            && self.budget.as_ref().is_some_and(|it| it.lasting.load(Ordering::Relaxed) > it.limit() / 4)
    }
}

impl Drop for LastingCharge {
    fn drop(&mut self) {
        self.set(0);
    }
}
