//! Where warnings go: to a sink, else to a `tracing` subscriber, else to stderr.

use std::fmt::{self, Write as _};
use std::sync::Arc;

use tracing::subscriber::NoSubscriber;

use crate::Error;
use crate::error::catch_panic;
use crate::sys::fork::Heritable;

/// How much a record matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
pub struct Record<'a> {
    /// How much it matters.
    pub level: Level,
    /// The line, with control characters escaped, since it may quote a peer.
    pub message: &'a str,
    /// The error that the line reports, if any.
    pub error: Option<&'a Error>,
}

/// Receives records, on any thread and with no engine lock held.
pub type Sink = Arc<dyn Fn(&Record<'_>) + Send + Sync>;

static SINK: Heritable<(Level, Sink)> = Heritable::new();

/// Sends records from the given level up to a sink, for all engines; `None` restores the default.
pub fn set_sink(sink: Option<(Level, Sink)>) {
    drop(SINK.replace(sink));
}

/// Logs one line.
#[cold]
pub fn write(level: Level, error: Option<&Error>, text: fmt::Arguments<'_>) {
    let sink = SINK.get();
    let text = Escaped(text);
    if let Some((lowest, sink)) = sink {
        if level >= lowest {
            // A failing sink has nowhere to be reported.
            let _ = catch_panic(|| {
                sink(&Record { level, message: &text.to_string(), error });
                Ok(())
            });
        }
    } else if !tracing::dispatcher::get_default(|dispatch| dispatch.is::<NoSubscriber>()) {
        match level {
            Level::Debug => tracing::debug!(target: "ferrule", "{text}"),
            Level::Warning => tracing::warn!(target: "ferrule", "{text}"),
            Level::Error => tracing::error!(target: "ferrule", "{text}"),
        }
    } else if level >= Level::Warning {
        crate::sys::write_to_stderr(&format!("ferrule: {text}\n"));
    }
}

/// Runs user code that has no caller to fail to, such as a task, and logs a panic.
pub(crate) fn run_logged(what: &str, code: impl FnOnce()) {
    let run = || {
        code();
        Ok(())
    };
    if let Err(error) = catch_panic(run) {
        write(Level::Error, Some(&error), format_args!("{what} failed: {error}"));
    }
}

/// Drops a value of the user's, whose destructor may panic.
pub(crate) fn discard<T>(value: T) {
    run_logged("a destructor", || drop(value));
}

macro_rules! warning {
    ($($text:tt)*) => { $crate::log::write($crate::log::Level::Warning, None, format_args!($($text)*)) };
}
pub(crate) use warning;

struct Escaped<'a>(fmt::Arguments<'a>);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|character| {
            if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
                write!(f, "{}", character.escape_default())
            } else {
                f.write_char(character)
            }
        })
    }
}
