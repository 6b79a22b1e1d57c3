//! Which references get a record.

use std::cell::Cell;
use std::env;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

/// A stack costs a few microseconds, so this makes it a few nanoseconds for each buffer.
const ONE_IN: u32 = 1024;
/// 2^32 over the golden ratio. Its multiples spread evenly, and fall in step with no loop of the user's.
const STRIDE: u32 = 0x9E37_79B9;
const UNSET: u8 = u8::MAX;

static MODE: AtomicU8 = AtomicU8::new(UNSET);

/// Which references record where they were made. The environment variable `FERRULE_LEAK_TRACKING`
/// (`off`, `sampled` or `every`) gives the initial value; anything else means the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LeakTracking {
    /// None.
    Off,
    /// About one in 1,024: cheap enough for production.
    #[default]
    Sampled,
    /// All of them, at a few microseconds each: for tests.
    Every,
}

/// Sets the mode for the whole process. References that already exist stay as they are.
pub fn set_leak_tracking(mode: LeakTracking) {
    MODE.store(mode as u8, Relaxed);
}

/// The current mode.
#[inline]
pub fn leak_tracking() -> LeakTracking {
    match MODE.load(Relaxed) {
        0 => LeakTracking::Off,
        1 => LeakTracking::Sampled,
        2 => LeakTracking::Every,
        _ => initial_mode(),
    }
}

#[cold]
fn initial_mode() -> LeakTracking {
    let mode = match env::var("FERRULE_LEAK_TRACKING").unwrap_or_default().to_ascii_lowercase().as_str() {
        "off" => LeakTracking::Off,
        "every" => LeakTracking::Every,
        _ => LeakTracking::default(),
    };
    // A call to the setter wins over the environment.
    MODE.compare_exchange(UNSET, mode as u8, Relaxed, Relaxed).map_or_else(|_| leak_tracking(), |_| mode)
}

#[inline]
pub(super) fn should_record() -> bool {
    match leak_tracking() {
        LeakTracking::Off => false,
        LeakTracking::Sampled => sample(),
        LeakTracking::Every => true,
    }
}

#[inline]
fn sample() -> bool {
    // Threads start at different points, or those that make only a few buffers would never be sampled.
    static NEXT_START: AtomicU32 = AtomicU32::new(0);
    thread_local! {
        static POSITION: Cell<Option<u32>> = const { Cell::new(None) };
    }
    let position =
        POSITION.get().unwrap_or_else(|| NEXT_START.fetch_add(STRIDE, Relaxed)).wrapping_add(STRIDE);
    POSITION.set(Some(position));
    position < u32::MAX / ONE_IN
}
