//! Logs the events that pass one place in a pipeline.

use std::borrow::Cow;
use std::fmt;

use crate::log::Level;
use crate::options::{Options, options};
use crate::{CloseReason, Context, Error, Handler, Interests, Message, MessageKind, Object, Result};

options! {
    /// The options of [`Trace`].
    pub struct TraceOptions {
        /// Show the bytes of messages and the text of errors, which may hold secrets.
        payloads: bool = false;
        /// How many bytes of each message to show. Default 256.
        max_payload: usize = 256, in 1..=2048;
    }
}

/// Logs each event that passes its place, as a warning and without a rate limit, and lets it go on.
///
/// ```
/// use ferrule::{TestChannel, codec::Lines, handlers::Trace};
///
/// TestChannel::new(|pipeline| {
///     pipeline.add_named("wire", Trace::default())?;
///     pipeline.add(Lines::default())?;
///     pipeline.add_named("decoded", Trace::default())?;
///     Ok(())
/// })?;
/// # Ok::<(), ferrule::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Trace {
    options: TraceOptions,
    /// Kept, because the pipeline forgets it before the last events.
    name: Option<String>,
}

impl Trace {
    /// Checks the options.
    pub fn new(options: TraceOptions) -> Result<Self> {
        options.validate().map(|()| Self { options, name: None })
    }

    fn note(&self, cx: &Context<'_>, event: impl fmt::Display) -> Result<()> {
        let name = self.name.as_deref().unwrap_or("trace");
        cx.channel().log_unlimited(Level::Warning, format_args!("{name}: {event}"));
        Ok(())
    }

    fn describe(&self, message: &Message<'_>) -> String {
        let (size, is_text) = (message.size(), message.kind() == MessageKind::Text);
        let summary = match (message.file(), message.object()) {
            (Some(file), _) => return format!("{} bytes of a file", file.len()),
            (_, Some(object)) if size == 0 => return object.type_name(),
            (_, Some(object)) => return format!("{} of {size} bytes", object.type_name()),
            _ => format!("{size} bytes{}", if is_text { " of text" } else { "" }),
        };
        if !self.options.payloads {
            return summary;
        }
        let shown = &message.bytes()[..size.min(self.options.max_payload)];
        let rest = if shown.len() < size { "..." } else { "" };
        if is_text {
            format!("{summary} {:?}{rest}", String::from_utf8_lossy(shown))
        } else {
            format!("{summary} \"{}\"{rest}", shown.escape_ascii())
        }
    }

    /// An error's text may quote a message.
    fn detail(&self, error: Option<&Error>) -> String {
        error.filter(|_| self.options.payloads).map(|error| format!(": {error}")).unwrap_or_default()
    }
}

impl Handler for Trace {
    fn name(&self) -> Cow<'static, str> {
        "trace".into()
    }

    fn interests(&self) -> Interests {
        Interests::all() - Interests::DECODE
    }

    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.name = cx.pipeline().name_of(cx.id());
        self.note(cx, "added")
    }

    fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.note(cx, "open")
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        cx.pass(message);
        self.note(cx, format_args!("message {}", self.describe(message)))
    }

    fn on_read_complete(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.note(cx, "read complete")
    }

    fn on_writability(&mut self, cx: &mut Context<'_>, writable: bool) -> Result<()> {
        self.note(cx, if writable { "writable" } else { "unwritable" })
    }

    fn on_event(&mut self, cx: &mut Context<'_>, event: &Object) -> Result<()> {
        cx.fire(event);
        self.note(cx, format_args!("event {}", event.type_name()))
    }

    fn on_error(&mut self, cx: &mut Context<'_>, error: &Error) -> Result<()> {
        self.note(cx, format_args!("error {:?}{}", error.kind(), self.detail(Some(error))))?;
        Err(error.clone())
    }

    fn on_input_closed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.note(cx, "input closed")
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        self.note(cx, format_args!("write {}", self.describe(message)))?;
        cx.write(message)
    }

    fn on_flush(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.note(cx, "flush")
    }

    fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.note(cx, "draining")
    }

    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.note(cx, "closing")
    }

    fn on_closed(&mut self, cx: &mut Context<'_>, reason: &CloseReason) -> Result<()> {
        self.note(cx, format_args!("closed as {}{}", reason.name(), self.detail(reason.error())))
    }

    fn on_removed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.note(cx, "removed")
    }
}
