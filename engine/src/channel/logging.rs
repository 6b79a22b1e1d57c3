//! Log lines about one channel.

use std::fmt;
use std::panic::Location;

use super::Channel;
use crate::Error;
use crate::log::{Kind, Level, Line};

impl Channel {
    /// Like [`log::write`](crate::log::write), for a line that names this channel and its loop.
    #[cold]
    #[track_caller]
    pub fn log(&self, level: Level, error: Option<&Error>, text: fmt::Arguments<'_>) {
        self.log_line(Line::new(Kind::Place(Location::caller()), level, error), text);
    }

    /// Like [`log`](Self::log) without a rate limit, for lines that the user has asked for.
    pub fn log_unlimited(&self, level: Level, text: fmt::Arguments<'_>) {
        self.log_line(Line::new(Kind::Unlimited, level, None), text);
    }

    pub(crate) fn log_line(&self, line: Line<'_>, text: fmt::Arguments<'_>) {
        let line = Line { event_loop: self.settings().home.loop_id(), channel_id: Some(self.id()), ..line };
        line.write(format_args!("{self}: {text}"));
    }
}
