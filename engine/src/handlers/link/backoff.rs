//! The options of a link, and its delays between attempts.

use std::time::Duration;

use crate::Result;
use crate::options::{ANY_TIMEOUT, invalid, options};

options! {
    /// When a link connects again, and how long it may take to log in.
    pub struct LinkOptions {
        /// The delay after the first failure. Each further one doubles it. Default 100 ms.
        min_delay: Duration = Duration::from_millis(100), in ANY_TIMEOUT;
        /// The longest delay. Default 30 s.
        max_delay: Duration = Duration::from_secs(30), in ANY_TIMEOUT;
        /// Each delay is cut by a random share of up to this, so that clients spread out. Default 50.
        jitter_percent: usize = 50, in 0..=100;
        /// How long a connection has to stay ready for the delay to start afresh. Default 10 s.
        stable_after: Duration = Duration::from_secs(10), in ANY_TIMEOUT;
        /// How long the login may take. Default 10 s.
        login_timeout: Duration = Duration::from_secs(10), in ANY_TIMEOUT;
    }
    check: delays_ascend
}

fn delays_ascend(LinkOptions { min_delay, max_delay, .. }: &LinkOptions) -> Result<()> {
    if min_delay <= max_delay {
        return Ok(());
    }
    Err(invalid(format!(
        "option min_delay must be at most max_delay, which is {max_delay:?}, not {min_delay:?}"
    )))
}

impl LinkOptions {
    /// The delay before the next attempt, after so many in a row that did not last.
    pub(super) fn delay(&self, failures: u32) -> Duration {
        let doubled = self.min_delay.as_secs_f64() * f64::from(failures.saturating_sub(1)).exp2();
        let full = Duration::try_from_secs_f64(doubled).map_or(self.max_delay, |it| it.min(self.max_delay));
        // Not the thread's generator, which forked workers would all inherit in the same state.
        let seed = fastrand::u64(..) ^ u64::from(std::process::id());
        full - full
            .mul_f64(fastrand::Rng::with_seed(seed).f64() * self.jitter_percent as f64 / 100.0)
            .min(full)
    }
}
