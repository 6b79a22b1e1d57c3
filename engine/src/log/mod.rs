//! Where warnings go: to a sink, else to a `tracing` subscriber, else to stderr.

mod limit;
mod line;
mod origin;

use std::cell::Cell;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use tracing::subscriber::NoSubscriber;

pub(crate) use self::limit::{SUMMARY_DELAY, has_suppressed, summarize, summarize_all};
pub(crate) use self::line::{Kind, Line};
pub(crate) use self::origin::LoopId;
use crate::Error;
use crate::error::catch_panic;
use crate::sys::fork::Heritable;

/// How much a record matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// Detail that helps to follow a channel.
    Debug,
    /// Something was lost or refused, and the engine goes on as designed.
    Warning,
    /// User code failed and nothing handled it.
    Error,
}

/// One line of the log.
#[derive(Debug)]
#[non_exhaustive]
pub struct Record<'a> {
    /// How much it matters.
    pub level: Level,
    /// The line, starting with its loop and channel. Control characters are escaped, since it may quote a peer.
    pub message: &'a str,
    /// The error that the line reports, if any.
    pub error: Option<&'a Error>,
    /// The [index](crate::EventLoop::index) of the loop that it is about.
    pub loop_index: Option<usize>,
    /// The [id](crate::Channel::id) of the channel that it is about.
    pub channel_id: Option<u64>,
}

/// Receives records, on any thread and with no engine lock held.
pub type Sink = Arc<dyn Fn(&Record<'_>) + Send + Sync>;

static SINK: Heritable<(Level, Sink)> = Heritable::new();

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
}

/// For a thread that must not wait for the host's logger: it logs only errors, and leaves summaries to others.
#[cfg(feature = "http")]
pub(crate) fn keep_quiet(is_quiet: bool) {
    IS_QUIET.set(is_quiet);
}

/// Sends records from the given level up to a sink, for all engines; `None` restores the default.
pub fn set_sink(sink: Option<(Level, Sink)>) {
    drop(SINK.replace(sink));
}

/// Logs one line, with the loop that calls this. For a line about a channel there is [`Channel::log`].
///
/// Each kind of line has a rate limit on each loop. A kind is the place of the call, the level, and the
/// type of the error.
///
/// [`Channel::log`]: crate::Channel::log
#[cold]
#[track_caller]
pub fn write(level: Level, error: Option<&Error>, text: fmt::Arguments<'_>) {
    Line::new(Kind::Place(Location::caller()), level, error).write(text);
}

/// Like [`write()`], for a place that logs many kinds of line: `kind` tells them apart.
#[cold]
pub fn write_as(kind: &str, level: Level, error: Option<&Error>, text: fmt::Arguments<'_>) {
    Line::new(Kind::Named(kind), level, error).write(text);
}

fn has_subscriber() -> bool {
    !tracing::dispatcher::get_default(|dispatch| dispatch.is::<NoSubscriber>())
}

fn is_wanted(level: Level) -> bool {
    if level < Level::Error && IS_QUIET.get() {
        return false;
    }
    SINK.get().map_or_else(|| level >= Level::Warning || has_subscriber(), |(lowest, _)| level >= lowest)
}

fn deliver(record: &Record<'_>) {
    let Record { level, message, loop_index, channel_id, .. } = *record;
    if let Some((lowest, sink)) = SINK.get() {
        if level >= lowest {
            // A failing sink has nowhere to be reported.
            let _ = catch_panic(|| {
                sink(record);
                Ok(())
            });
        }
    } else if has_subscriber() {
        match level {
            Level::Debug => tracing::debug!(target: "ferrule", loop_index, channel_id, "{message}"),
            Level::Warning => tracing::warn!(target: "ferrule", loop_index, channel_id, "{message}"),
            Level::Error => tracing::error!(target: "ferrule", loop_index, channel_id, "{message}"),
        }
    } else if level >= Level::Warning {
        crate::sys::write_to_stderr(&format!("ferrule: {message}\n"));
    }
}

/// Runs user code that has no caller to fail to, such as a task, and logs a panic.
pub(crate) fn run_logged(what: &str, code: impl FnOnce()) {
    let run = || {
        code();
        Ok(())
    };
    if let Err(error) = catch_panic(run) {
        write_as(what, Level::Error, Some(&error), format_args!("{what} failed: {error}"));
    }
}

/// Drops a value of the user's, whose destructor may panic.
pub(crate) fn discard<T>(value: T) {
    run_logged("a destructor", || drop(value));
}

/// Logs a warning; with a channel before the text, one about that channel.
macro_rules! warning {
    ($format:literal $($rest:tt)*) => {
        $crate::log::write($crate::log::Level::Warning, None, format_args!($format $($rest)*))
    };
    ($channel:expr, $($text:tt)*) => { $channel.log($crate::log::Level::Warning, None, format_args!($($text)*)) };
}
pub(crate) use warning;
