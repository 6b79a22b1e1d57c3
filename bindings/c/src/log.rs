//! Sends the log to a callback of the host's.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use ferrule::Result;
use ferrule::log::{Level, Record, set_sink, write_as};

use crate::boundary::{CText, c_string, guard, required, unknown};
use crate::channel::ferrule_channel;
use crate::mirror::FERRULE_AUTO;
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

/// A line with its fields. Later versions may add more at the end.
#[repr(C)]
pub struct ferrule_log_record {
    pub size: usize,
    pub level: ferrule_log_level,
    /// As a ferrule_log_fn gets it.
    pub line: *const c_char,
    /// The index of the loop that it is about, or FERRULE_AUTO.
    pub loop_index: u64,
    /// The channel that it is about, which may have closed. Its id is 0 if there is none.
    pub channel: ferrule_channel,
}

/// Receives one record, borrowed until it returns. It runs on any thread, and on several at once.
pub type ferrule_log_record_fn = Option<extern "C" fn(record: *const ferrule_log_record, user: *mut c_void)>;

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
        send_to(lowest, user, destroy, move |record, user| callback(record.level, record.line, user))
    })
}

/// Like ferrule_log_set_callback(), for a callback that wants the loop and the channel as fields. There is one
/// callback of either kind at a time. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_log_set_record_callback(
    lowest: ferrule_log_level,
    callback: ferrule_log_record_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
) -> ferrule_status {
    guard(|| {
        let callback = required("callback", callback)?;
        send_to(lowest, user, destroy, move |record, user| callback(record, user))
    })
}

fn send_to(
    lowest: ferrule_log_level,
    user: *mut c_void,
    destroy: ferrule_destructor,
    callback: impl Fn(&ferrule_log_record, *mut c_void) + Send + Sync + 'static,
) -> Result<()> {
    let level = level_of(lowest)?;
    UserData::hand_over(user, destroy, |user| {
        let sink = move |record: &Record<'_>| {
            let line = c_string(record.message);
            let record = ferrule_log_record {
                size: size_of::<ferrule_log_record>(),
                level: number_of(record.level),
                line: line.as_ptr(),
                loop_index: record.loop_index.map_or(FERRULE_AUTO, |index| index as u64),
                channel: ferrule_channel { id: record.channel_id.unwrap_or(0) },
            };
            callback(&record, user.pointer());
        };
        set_sink(Some((level, Arc::new(sink))));
        Ok(())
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

/// Logs a line as Ferrule does its own: for a task or a timer, which has no caller to fail to. Lines that
/// are alike up to their first colon or digit share a rate limit. Any thread, but not from the log's callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_log_write(level: ferrule_log_level, line: CText) -> ferrule_status {
    guard(|| {
        let (level, line) = (level_of(level)?, line.get("line")?);
        let kind = line.split(|it: char| it == ':' || it.is_ascii_digit()).next().unwrap_or_default();
        write_as(kind, level, None, format_args!("{line}"));
        Ok(())
    })
}
