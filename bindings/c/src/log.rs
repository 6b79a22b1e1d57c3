//! Sends the log to a callback of the host's.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use ferrule::Result;
use ferrule::log::{Level, Record, set_sink, write};

use crate::boundary::{CText, c_string, guard, required, unknown};
use crate::status::ferrule_status;
use crate::user_data::{UserData, ferrule_destructor};

/// One of FERRULE_LOG_*.
pub type ferrule_log_level = i32;

/// Detail that helps to follow a channel.
pub const FERRULE_LOG_DEBUG: ferrule_log_level = 0;
/// Something was lost or refused, and the engine goes on as designed.
pub const FERRULE_LOG_WARNING: ferrule_log_level = 1;
/// The user's code failed, and nothing handled it.
pub const FERRULE_LOG_ERROR: ferrule_log_level = 2;

/// Receives one line, borrowed until it returns. It runs on any thread, and on several at once.
pub type ferrule_log_fn =
    Option<extern "C" fn(level: ferrule_log_level, line: *const c_char, user: *mut c_void)>;

fn number_of(level: Level) -> ferrule_log_level {
    match level {
        Level::Debug => FERRULE_LOG_DEBUG,
        Level::Warning => FERRULE_LOG_WARNING,
        Level::Error => FERRULE_LOG_ERROR,
    }
}

fn level_of(number: ferrule_log_level) -> Result<Level> {
    let level = [Level::Debug, Level::Warning, Level::Error].into_iter().find(|it| number_of(*it) == number);
    level.ok_or_else(|| unknown("ferrule_log_level", number))
}

/// Sends the lines of all engines, from the level `lowest` up, to `callback` and not to stderr. `user` is
/// destroyed once the callback has been replaced or reset. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_log_set_callback(
    lowest: ferrule_log_level,
    callback: ferrule_log_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
) -> ferrule_status {
    guard(|| {
        let callback = required("callback", callback)?;
        let level = level_of(lowest)?;
        UserData::hand_over(user, destroy, |user| {
            let sink = move |record: &Record<'_>| {
                callback(number_of(record.level), c_string(record.message).as_ptr(), user.pointer());
            };
            set_sink(Some((level, Arc::new(sink))));
            Ok(())
        })
    })
}

/// Sends warnings and errors to stderr again. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_log_reset() -> ferrule_status {
    guard(|| {
        set_sink(None);
        Ok(())
    })
}

/// Logs a line as Ferrule does its own: for a task or a timer, which has no caller to fail to. Any thread,
/// but not from the log's callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_log_write(level: ferrule_log_level, line: CText) -> ferrule_status {
    guard(|| {
        write(level_of(level)?, None, format_args!("{}", line.get("line")?));
        Ok(())
    })
}
