//! Tests that measure or change the whole process, and so take turns: each starts with [`alone`].

mod log_limits;
#[path = "../engine/support.rs"]
mod support;

mod allocations;
mod floor;
mod guest;
mod logging;
mod long_lived;
mod memory;
#[cfg(feature = "websocket")]
mod shutdown;
#[cfg(feature = "tls")]
mod tls;
mod tracing_handler;
mod troubleshooting;
mod watchdog;
mod workers;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ferrule::buffer::pool_stats;
use ferrule::log::{self, Level};
use support::{Log, eventually};

/// The process, for one test. At the end it checks that the test's engines have left nothing behind.
struct Alone {
    /// Warnings and errors, each as "Level: message", without the loop.
    log: Log,
    descriptors: usize,
    _turn: MutexGuard<'static, ()>,
}

fn alone() -> Alone {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let log = Log::default();
    let sink = log.clone();
    let note = move |record: &log::Record<'_>| {
        let event_loop = record.loop_index.map(|index| format!("loop {index}: ")).unwrap_or_default();
        sink.push(format_args!("{:?}: {}", record.level, record.message.strip_prefix(&event_loop).unwrap()));
    };
    log::set_sink(Some((Level::Warning, Arc::new(note))));
    Alone { log, descriptors: sockets_and_pollers(), _turn }
}

impl Drop for Alone {
    fn drop(&mut self) {
        log::set_sink(None);
        if !std::thread::panicking() {
            eventually("the engine's threads had ended", || engine_threads() == 0);
            assert_eq!(sockets_and_pollers(), self.descriptors, "descriptors were left open");
            assert_eq!(pool_stats().live_buffers, 0, "buffers were not released");
        }
    }
}

/// What `pick` finds in the entries of a directory in /proc.
fn count_in(directory: &str, pick: impl Fn(&std::path::Path) -> std::io::Result<bool>) -> usize {
    std::fs::read_dir(directory)
        .unwrap()
        .flatten()
        .filter(|entry| pick(&entry.path()).unwrap_or(false))
        .count()
}

fn sockets_and_pollers() -> usize {
    count_in("/proc/self/fd", |entry| Ok(entry.read_link()?.is_relative()))
}

fn engine_threads() -> usize {
    count_in("/proc/self/task", |entry| {
        Ok(std::fs::read_to_string(entry.join("comm"))?.starts_with("ferrule-"))
    })
}
