//! Limits the rate of each kind of line, and says afterwards how many were left out.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{IS_QUIET, Kind, Level, Line, LoopId};
use crate::sys::fork::PerProcess;

/// How many lines of a kind pass at once, and how soon each further one does.
const BURST: u32 = 200;
const INTERVAL: Duration = Duration::from_millis(100);

/// How long lines are counted before a summary is due.
pub(crate) const SUMMARY_DELAY: Duration = Duration::from_secs(1);

static LIMITS: PerProcess<Mutex<Limits>> = PerProcess::new();
static HAS_SUPPRESSED: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct Limits {
    /// When each kind has its whole burst again.
    rested_at: HashMap<u64, Instant>,
    suppressed: HashMap<u64, Suppressed>,
}

struct Suppressed {
    due: Instant,
    count: u64,
    level: Level,
    event_loop: Option<LoopId>,
    first_text: String,
}

impl Limits {
    fn take_turn(&mut self, key: u64, now: Instant) -> bool {
        if self.rested_at.len() == self.rested_at.capacity() {
            self.rested_at.retain(|_, at| *at > now);
        }
        let rested_at = self.rested_at.entry(key).or_insert(now);
        let next = now.max(*rested_at) + INTERVAL;
        let may_pass = next <= now + INTERVAL * BURST;
        if may_pass {
            *rested_at = next;
        }
        may_pass
    }
}

fn limits() -> MutexGuard<'static, Limits> {
    LIMITS.get().lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the line is to be written. If not, it has been counted.
pub(super) fn admit(line: &Line<'_>, text: &str) -> bool {
    // Without a loop to do it, a flood still gets its summaries.
    summarize();
    let (key, now) = (line.key(), Instant::now());
    let mut limits = limits();
    if limits.take_turn(key, now) {
        return true;
    }
    let Line { level, event_loop, .. } = *line;
    let first =
        || Suppressed { due: now + SUMMARY_DELAY, count: 0, level, event_loop, first_text: text.into() };
    limits.suppressed.entry(key).or_insert_with(first).count += 1;
    HAS_SUPPRESSED.store(true, Ordering::Relaxed);
    false
}

/// Whether a summary is owed that this thread may write.
#[inline]
pub(crate) fn has_suppressed() -> bool {
    HAS_SUPPRESSED.load(Ordering::Relaxed) && !IS_QUIET.get()
}

/// Logs the summaries that are due.
pub(crate) fn summarize() {
    if has_suppressed() {
        summarize_due_by(Instant::now());
    }
}

/// Logs the summaries that are owed, since there may be no later chance.
pub(crate) fn summarize_all() {
    if has_suppressed() {
        summarize_due_by(Instant::now() + SUMMARY_DELAY);
    }
}

fn summarize_due_by(time: Instant) {
    let mut limits = limits();
    let due: Vec<_> = limits.suppressed.extract_if(|_, it| it.due <= time).collect();
    HAS_SUPPRESSED.store(!limits.suppressed.is_empty(), Ordering::Relaxed);
    drop(limits);
    for (_, Suppressed { count, level, event_loop, first_text, .. }) in due {
        let line = Line { event_loop, ..Line::new(Kind::Unlimited, level, None) };
        line.deliver(&format!("lines suppressed: {count}, the first of them: {first_text}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_gets_a_burst_and_then_a_steady_rate_and_is_forgotten_once_it_has_rested() {
        let (mut limits, start) = (Limits::default(), Instant::now());
        let mut passed = |key, seconds| {
            (0..1000).filter(|_| limits.take_turn(key, start + Duration::from_secs(seconds))).count()
        };
        assert_eq!([passed(0, 0), passed(1, 0), passed(0, 1), passed(0, 100)], [200, 200, 10, 200]);
        (2..1000).for_each(|key| assert!(limits.take_turn(key, start + Duration::from_secs(100 * key))));
        assert!(limits.rested_at.len() < 10);
    }
}
