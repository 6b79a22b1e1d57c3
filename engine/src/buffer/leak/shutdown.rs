//! Logs the references that have outlived the last engine.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::report::report_on;
use super::site::{Site, has_provider};
use super::{Record, records};
use crate::log::{self, LoopId};
use crate::sys::fork::{PerProcess, Process};

const SHOWN_SITES: usize = 10;

static ENGINES: PerProcess<AtomicUsize> = PerProcess::new();

/// Lives until one engine has both stopped and been released. The last to go logs the leaks.
pub(crate) struct LeakWatch {
    process: Process,
    collect_garbage: Box<dyn Fn() + Send + Sync>,
}

impl LeakWatch {
    pub(crate) fn new(collect_garbage: impl Fn() + Send + Sync + 'static) -> Self {
        ENGINES.get().fetch_add(1, Ordering::AcqRel);
        Self { process: Process::current(), collect_garbage: Box::new(collect_garbage) }
    }
}

impl Drop for LeakWatch {
    fn drop(&mut self) {
        if self.process.is_current() && ENGINES.get().fetch_sub(1, Ordering::AcqRel) == 1 {
            log_leaks(&self.collect_garbage);
        }
    }
}

/// Whether a reference that is being made at `site` should end before the engines do. One that is older than
/// they are should not, nor one that a language with a collector keeps in the variables of its main program.
pub(super) fn belongs_to_engines(site: &Site) -> bool {
    if has_provider() {
        matches!(site, Site::Provided(_)) && LoopId::current().is_some()
    } else {
        ENGINES.get().load(Ordering::Acquire) > 0
    }
}

/// Logs what releasing the last engine would, for a host that exits with its stopped engines unreleased.
/// No reference is logged twice. `collect_garbage` runs first, if there is anything to log.
pub fn log_leaks(collect_garbage: impl FnOnce()) {
    if !records().iter().any(|(_, record)| record.is_due_at_shutdown) {
        return;
    }
    log::run_logged("a hook", collect_garbage);
    let take_due =
        |record: &mut Record| std::mem::take(&mut record.is_due_at_shutdown).then(|| record.clone());
    let due: Vec<_> = records().iter_mut().filter_map(|(_, record)| take_due(record)).collect();
    let report = report_on(&due);
    if report.is_empty() {
        return;
    }
    log::warning!("possible leak: the last engine has ended with {}", report.headline());
    for site in report.sites.iter().take(SHOWN_SITES) {
        log::warning!("possible leak: {} {}", site.headline(), site.frames.join(", called from "));
    }
}
