//! Topic names, filters, and text as one level of a topic.

use std::borrow::Cow;

use percent_encoding::{percent_decode_str, percent_encode_byte};

use crate::Result;
use crate::options::invalid;

/// An empty level would be legal, but alone it is no topic.
const EMPTY_LEVEL: &str = "%";

/// Control characters and noncharacters, for which a broker may end the connection.
fn is_unwelcome(it: char) -> bool {
    it.is_control() || matches!(it, '\u{FDD0}'..='\u{FDEF}') || u32::from(it) & 0xFFFE == 0xFFFE
}

fn check_text(what: &str, text: &str) -> Result<()> {
    if !(1..=usize::from(u16::MAX)).contains(&text.len()) {
        return Err(invalid(format!("{what} has from 1 to 65535 bytes, not {}", text.len())));
    }
    check_characters(what, text)
}

pub(super) fn check_characters(what: &str, text: &str) -> Result<()> {
    match text.chars().find(|it| is_unwelcome(*it)) {
        Some(found) => Err(invalid(format!("{what} cannot hold {found:?}; see escape_level"))),
        None => Ok(()),
    }
}

#[inline]
pub(super) fn has_wildcard(topic: &str) -> bool {
    topic.bytes().fold(false, |found, it| found | (it == b'+') | (it == b'#'))
}

/// For a topic that is about to be sent.
#[inline]
pub(super) fn check_name(topic: &str) -> Result<()> {
    if has_wildcard(topic) {
        return Err(invalid("a topic to publish to cannot hold + or #; see escape_level"));
    }
    let is_printable = topic.bytes().fold(true, |all, it| all & (b' '..=b'~').contains(&it));
    if is_printable && (1..1 << 16).contains(&topic.len()) { Ok(()) } else { check_text("a topic", topic) }
}

pub(super) fn check_filter(filter: &str) -> Result<()> {
    check_text("a filter", filter)?;
    let mut from_last = filter.rsplit('/').enumerate();
    if from_last.all(|(index, level)| !has_wildcard(level) || level == "+" || (level, index) == ("#", 0)) {
        return Ok(());
    }
    Err(invalid("in a filter, + is a whole level and # is the whole last level"))
}

/// Whether a subscription to `filter` gets what is published to `topic`. A wildcard at the start does not
/// match a topic that starts with `$`, and the `$share/name/` of a shared subscription is skipped.
pub fn matches(filter: &str, topic: &str) -> bool {
    let filter = filter.strip_prefix("$share/").and_then(|it| it.split_once('/')).map_or(filter, |it| it.1);
    if topic.starts_with('$') && filter.starts_with(['+', '#']) {
        return false;
    }
    let mut levels = topic.split('/');
    for wanted in filter.split('/') {
        match (wanted, levels.next()) {
            ("#", _) => return true,
            (_, Some(level)) if wanted == "+" || wanted == level => {}
            _ => return false,
        }
    }
    levels.next().is_none()
}

/// Makes any text safe as exactly one level of a topic or a filter. It percent-encodes `/`, `+`, `#`, `$`,
/// `%`, control characters and noncharacters, and empty text becomes `%`. Different texts stay different.
pub fn escape_level(text: &str) -> Cow<'_, str> {
    let needs_escape = |it: char| "/+#$%".contains(it) || is_unwelcome(it);
    if !text.contains(needs_escape) {
        return if text.is_empty() { EMPTY_LEVEL } else { text }.into();
    }
    let mut level = String::new();
    for it in text.chars() {
        match needs_escape(it) {
            true => level.extend(it.encode_utf8(&mut [0; 4]).bytes().map(percent_encode_byte)),
            false => level.push(it),
        }
    }
    level.into()
}

/// Undoes [`escape_level`]. Escapes that do not make UTF-8 give U+FFFD.
pub fn unescape_level(level: &str) -> Cow<'_, str> {
    if level == EMPTY_LEVEL { "".into() } else { percent_decode_str(level).decode_utf8_lossy() }
}
