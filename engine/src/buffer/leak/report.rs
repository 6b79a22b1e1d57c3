//! The list of tracked references that are still alive.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt;

use super::{LeakTracking, Record, leak_tracking, records};

/// The tracked references that were alive when [`leak_report`] was called.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeakReport {
    /// The mode at the time of the report.
    pub mode: LeakTracking,
    /// Where they were made, the most bytes first.
    pub sites: Vec<LeakSite>,
}

/// The live references that were made or retained at one place.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeakSite {
    /// The user's frames, innermost first.
    pub frames: Vec<String>,
    /// How many references.
    pub count: usize,
    /// The sum of their capacities. Shared bytes count once for each reference.
    pub bytes: usize,
}

/// Lists the tracked references that are alive. Each is a leak if the program should hold none now.
/// The first report reads debug info, so it is too slow for an event loop's thread.
pub fn leak_report() -> LeakReport {
    let alive: Vec<Record> = records().iter().map(|(_, record)| record.clone()).collect();
    report_on(&alive)
}

pub(super) fn report_on(alive: &[Record]) -> LeakReport {
    let mut by_stack = HashMap::<_, (usize, usize)>::new();
    for record in alive {
        add(by_stack.entry(&record.site).or_default(), (1, record.bytes));
    }
    // Stacks that differ only in frames that are not shown are one site.
    let mut by_frames = BTreeMap::<_, (usize, usize)>::new();
    for (site, totals) in by_stack {
        add(by_frames.entry(site.describe()).or_default(), totals);
    }
    let mut sites: Vec<_> =
        by_frames.into_iter().map(|(frames, (count, bytes))| LeakSite { frames, count, bytes }).collect();
    sites.sort_by_key(|site| Reverse(site.bytes));
    LeakReport { mode: leak_tracking(), sites }
}

fn add(totals: &mut (usize, usize), (count, bytes): (usize, usize)) {
    *totals = (totals.0 + count, totals.1.saturating_add(bytes));
}

impl LeakReport {
    /// Whether no tracked reference is alive.
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    /// How many tracked references are alive.
    pub fn count(&self) -> usize {
        self.sites.iter().map(|site| site.count).sum()
    }

    pub(super) fn headline(&self) -> String {
        let coverage = match self.mode {
            LeakTracking::Off => "tracking is off",
            LeakTracking::Sampled => "only a sample is tracked",
            LeakTracking::Every => "every buffer is tracked",
        };
        format!("unreleased buffers: {} ({coverage})", self.count())
    }
}

impl LeakSite {
    pub(super) fn headline(&self) -> String {
        let plural = if self.count == 1 { "" } else { "s" };
        format!("{} buffer{plural}, {} bytes, made or retained in:", self.count, self.bytes)
    }
}

impl fmt::Display for LeakReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline())?;
        self.sites.iter().try_for_each(|site| write!(f, "\n{site}"))
    }
}

impl fmt::Display for LeakSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline())?;
        if self.frames.is_empty() {
            return f.write_str("\n    (no frame outside Ferrule)");
        }
        self.frames.iter().try_for_each(|frame| write!(f, "\n    {frame}"))
    }
}
