//! Leak tracking.

use std::ffi::c_char;

use ferrule::buffer::{LeakTracking, leak_report, leak_tracking, set_leak_tracking};

use crate::boundary::{guard, produce, put_text, unknown};
use crate::status::ferrule_status;

/// One of FERRULE_LEAKS_*: which buffers record where they were made or retained. It starts as the
/// environment variable FERRULE_LEAK_TRACKING says: off, sampled or every.
pub type ferrule_leak_tracking = i32;

/// None.
pub const FERRULE_LEAKS_OFF: ferrule_leak_tracking = 0;
/// About one in 1,024, which is cheap enough for production. The default.
pub const FERRULE_LEAKS_SAMPLED: ferrule_leak_tracking = 1;
/// All of them, for tests.
pub const FERRULE_LEAKS_EVERY: ferrule_leak_tracking = 2;

/// Sets the mode for the whole process. Buffers that exist stay as they are. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_leaks_set_tracking(mode: ferrule_leak_tracking) -> ferrule_status {
    guard(|| {
        set_leak_tracking(match mode {
            FERRULE_LEAKS_OFF => LeakTracking::Off,
            FERRULE_LEAKS_SAMPLED => LeakTracking::Sampled,
            FERRULE_LEAKS_EVERY => LeakTracking::Every,
            other => return Err(unknown("ferrule_leak_tracking", other)),
        });
        Ok(())
    })
}

/// The current mode. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_leaks_tracking() -> ferrule_leak_tracking {
    match leak_tracking() {
        LeakTracking::Off => FERRULE_LEAKS_OFF,
        LeakTracking::Sampled => FERRULE_LEAKS_SAMPLED,
        LeakTracking::Every => FERRULE_LEAKS_EVERY,
    }
}

/// How many tracked buffers are unreleased. Any thread, but it is too slow for a loop's.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_leaks_count(count: Option<&mut usize>) -> ferrule_status {
    produce("count", count, || Ok(leak_report().count()))
}

/// Copies a list of the tracked buffers that are unreleased into `text`, as ferrule_pipeline_dump() does its
/// line. Each comes with the user's functions that made or retained it, innermost first; compile with -g
/// for files and lines. Any thread, but it is too slow for a loop's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_leaks_report(
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    // SAFETY: C passes an array of that capacity.
    guard(|| unsafe { put_text(&leak_report().to_string(), text, capacity, needed) })
}
