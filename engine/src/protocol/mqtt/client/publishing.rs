//! Giving messages to a client.

use std::time::Duration;

use super::session::Phase;
use super::{Client, ClientOptions};
use crate::options::invalid;
use crate::protocol::mqtt::{PropertyId, PropertyValue, Publish, topic};
use crate::{Completer, Error, ErrorKind, Promise, Result};

impl Client {
    /// Queues a message, and never waits: if the queue is full it fails as [`Overloaded`](ErrorKind::Overloaded).
    ///
    /// The promise is kept when the broker has acknowledged it or, at QoS 0, when the kernel has it. It fails
    /// as [`Protocol`](ErrorKind::Protocol) if the broker refuses it, and as [`NotSent`](ErrorKind::NotSent)
    /// or [`OutcomeUnknown`](ErrorKind::OutcomeUnknown) if it has to be given up.
    pub fn publish(&self, message: &Publish<'_>) -> Result<Promise<()>> {
        let (promise, completer) = self.0.event_loop.promise();
        self.enqueue(message, &mut Some(completer))?.then_some(promise).ok_or_else(|| self.full_error())
    }

    /// Like [`publish`](Self::publish) without the promise, which spares an allocation. A failure is logged.
    pub fn publish_untracked(&self, message: &Publish<'_>) -> Result<()> {
        self.enqueue(message, &mut None)?.then_some(()).ok_or_else(|| self.full_error())
    }

    /// Waits for room in the queue, and then [publishes](Self::publish). After a timeout nothing is queued.
    pub fn send(&self, message: &Publish<'_>, timeout: Duration) -> Result<Promise<()>> {
        let (promise, completer) = self.0.event_loop.promise();
        self.enqueue_within(message, Some(completer), timeout).map(|()| promise)
    }

    /// Like [`send`](Self::send) without the promise.
    pub fn send_untracked(&self, message: &Publish<'_>, timeout: Duration) -> Result<()> {
        self.enqueue_within(message, None, timeout)
    }

    /// A promise that is kept when the queue has room, and fails if the client closes first.
    pub fn writable(&self) -> Result<Promise<()>> {
        self.when(Phase::Closing, |it| (!it.is_full(self.options()), &mut it.room))
    }

    /// Returns false, and leaves the completer, if the queue is full.
    #[inline]
    fn enqueue(&self, message: &Publish<'_>, completer: &mut Option<Completer<()>>) -> Result<bool> {
        let options = self.options();
        check_properties(message, options, &[])?;
        let size = message.measure(options.version())?;
        if size > options.max_packet {
            let text = format!("a publish of {size} bytes is past the max_packet of {}", options.max_packet);
            return Err(Error::new(ErrorKind::FrameTooLong, text));
        }
        self.with_session(|session, later| {
            if session.phase >= Phase::Closing {
                return Err(self.closed_error(ErrorKind::NotSent));
            }
            let has_room = !session.is_full(options);
            if has_room {
                session.outbound.push(message, size, options.version(), completer.take());
                session.nudge(later);
            }
            Ok(has_room)
        })?
    }

    fn enqueue_within(
        &self,
        message: &Publish<'_>,
        mut completer: Option<Completer<()>>,
        timeout: Duration,
    ) -> Result<()> {
        let attempt = || Ok(self.enqueue(message, &mut completer)?.then_some(()));
        self.retry("room", timeout, attempt, Self::writable)
    }

    #[cold]
    fn full_error(&self) -> Error {
        let is_spent = self.with_session(|session, _| session.charge.is_spent(session.outbound.held_bytes()));
        let text = match is_spent {
            Ok(true) => format!("{self} can queue no more: clients hold a quarter of the memory_budget"),
            _ => format!("{self} is at its max_queued or max_queued_bytes"),
        };
        Error::new(ErrorKind::Overloaded, text)
    }
}

/// A broker ends the connection on a property that is out of place or unsound, and would do so at each repeat.
#[inline]
pub(super) fn check_properties(
    message: &Publish<'_>,
    options: &ClientOptions,
    also: &[PropertyId],
) -> Result<()> {
    use PropertyId as Id;
    const OF_MESSAGES: [Id; 5] =
        [Id::PAYLOAD_FORMAT, Id::MESSAGE_EXPIRY, Id::CONTENT_TYPE, Id::CORRELATION_DATA, Id::USER_PROPERTY];
    message.properties.iter().try_for_each(|property| match property {
        _ if !options.mqtt5 => Err(invalid("MQTT 3.1.1 has no properties")),
        (Id::RESPONSE_TOPIC, PropertyValue::Text(topic)) => topic::check_name(topic),
        (Id::CONTENT_TYPE, PropertyValue::Text(text)) => topic::check_characters("a content type", text),
        (_, PropertyValue::Pair(name, text)) => {
            [name, text].iter().try_for_each(|it| topic::check_characters("a user property", it))
        }
        (Id::PAYLOAD_FORMAT, PropertyValue::Number(1)) if str::from_utf8(message.payload).is_err() => {
            Err(invalid("a payload whose payload_format is 1 has to be UTF-8"))
        }
        (id, _) if OF_MESSAGES.contains(&id) || also.contains(&id) => Ok(()),
        (id, _) => {
            Err(invalid(format!("a client cannot send the property {}", id.name().unwrap_or_default())))
        }
    })
}
