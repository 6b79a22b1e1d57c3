//! Makes one safe line of a text, and holds it to its rate limit.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::Location;

use super::{Level, LoopId, Record, deliver, is_wanted, limit};
use crate::{Error, Object};

/// How many bytes of a text are kept, since a peer may have chosen most of it.
const LONGEST_LINE: usize = 16 << 10;

/// What lines must have in common to share a rate limit, besides their loop, level and type of error.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Kind<'a> {
    Place(&'static Location<'static>),
    Named(&'a str),
    Unlimited,
}

/// All of a line but its text.
pub(crate) struct Line<'a> {
    pub(crate) kind: Kind<'a>,
    pub(crate) level: Level,
    pub(crate) error: Option<&'a Error>,
    pub(crate) event_loop: Option<LoopId>,
    pub(crate) channel_id: Option<u64>,
}

impl<'a> Line<'a> {
    /// A line of the loop that calls this, if one does.
    pub(crate) fn new(kind: Kind<'a>, level: Level, error: Option<&'a Error>) -> Self {
        Self { kind, level, error, event_loop: LoopId::current(), channel_id: None }
    }

    pub(crate) fn write(&self, text: fmt::Arguments<'_>) {
        if is_wanted(self.level) {
            let text = text.to_string();
            let text = shortened(&text);
            if matches!(self.kind, Kind::Unlimited) || limit::admit(self, &text) {
                self.deliver(&text);
            }
        }
    }

    pub(super) fn deliver(&self, text: &str) {
        let Self { level, error, channel_id, .. } = *self;
        let loop_index = self.event_loop.map(LoopId::index);
        let mut message = loop_index.map(|index| format!("loop {index}: ")).unwrap_or_default();
        for character in text.chars() {
            if could_mislead(character) {
                message.extend(character.escape_default());
            } else {
                message.push(character);
            }
        }
        deliver(&Record { level, message: &message, error, loop_index, channel_id });
    }

    /// The same for all lines that share a limit.
    pub(super) fn key(&self) -> u64 {
        let error = self.error.map(|error| (error.kind(), error.cause().map(Object::type_name)));
        let mut hasher = DefaultHasher::new();
        (self.kind, self.level, self.event_loop, error).hash(&mut hasher);
        hasher.finish()
    }
}

fn shortened(text: &str) -> String {
    match text.split_at(text.floor_char_boundary(LONGEST_LINE)) {
        (all, "") => all.into(),
        (start, rest) => format!("{start}... ({} more bytes)", rest.len()),
    }
}

/// Control characters, Unicode's line breaks, and the marks that turn the direction of what follows.
fn could_mislead(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
