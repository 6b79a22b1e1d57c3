//! The order in which a pool's jobs run: each channel and each key has one place in a ring.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use super::worker::Worker;

/// Always called once: without a worker if the pool has ended.
pub(super) type Job = Box<dyn FnOnce(Option<&mut Worker>) + Send>;

/// A job, and when it was queued.
pub(super) type Queued = (Job, Instant);

/// Jobs that share one place in the ring, and start in their order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Line {
    /// They may run side by side.
    Channel(u64),
    /// Each waits until the one before it has finished.
    Key(u64),
}

enum Turn {
    Single(Queued),
    Line(Line),
}

#[derive(Default)]
pub(super) struct Turns {
    ring: VecDeque<Turn>,
    /// A line is here while it is in the ring, and a key's also while one of its jobs runs.
    lines: HashMap<Line, VecDeque<Queued>>,
}

impl Turns {
    pub(super) fn has_ready_job(&self) -> bool {
        !self.ring.is_empty()
    }

    pub(super) fn push(&mut self, line: Option<Line>, job: Queued) {
        let Some(line) = line else { return self.ring.push_back(Turn::Single(job)) };
        let jobs = self.lines.entry(line).or_insert_with(|| {
            self.ring.push_back(Turn::Line(line));
            VecDeque::new()
        });
        jobs.push_back(job);
    }

    /// The next job, and the line to [`rejoin`](Self::rejoin) when it has finished.
    pub(super) fn pop(&mut self) -> Option<(Queued, Option<Line>)> {
        let line = match self.ring.pop_front()? {
            Turn::Single(job) => return Some((job, None)),
            Turn::Line(line) => line,
        };
        let job = self.lines.get_mut(&line)?.pop_front()?;
        if let Line::Key(_) = line {
            return Some((job, Some(line)));
        }
        self.rejoin(line);
        Some((job, None))
    }

    /// Puts a line at the back of the ring, if it has more jobs.
    pub(super) fn rejoin(&mut self, line: Line) {
        match self.lines.entry(line) {
            Entry::Occupied(jobs) if jobs.get().is_empty() => drop(jobs.remove()),
            Entry::Occupied(_) => self.ring.push_back(Turn::Line(line)),
            Entry::Vacant(_) => {}
        }
    }

    pub(super) fn into_jobs(self) -> impl Iterator<Item = Job> {
        let singles = self.ring.into_iter().filter_map(|turn| match turn {
            Turn::Single(job) => Some(job),
            Turn::Line(_) => None,
        });
        singles.chain(self.lines.into_values().flatten()).map(|(job, _)| job)
    }
}
