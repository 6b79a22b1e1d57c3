//! Commands that wait to be written, and what each one's reply will mean.

use std::sync::Arc;
use std::time::SystemTime;

use super::envelope::{Outgoing, Scheme};
use super::resp::put_command;

/// Redis answers in the order in which it was asked.
pub(super) enum Asked {
    /// With the command's size.
    Publish(usize),
    Subscribe(Arc<str>),
    Unsubscribe,
    /// With its time. The answer comes after every message that was published before then.
    Ping(SystemTime),
}

#[derive(Default)]
pub(super) struct Commands {
    pub(super) bytes: Vec<u8>,
    pub(super) asked: Vec<Asked>,
    /// How many of them publish.
    pub(super) broadcasts: u64,
}

impl Commands {
    /// Returns the command's size.
    pub(super) fn publish(&mut self, scheme: &Scheme, name: &str, message: &Outgoing<'_, '_>) -> usize {
        let before = self.bytes.len();
        scheme.put_publish(&mut self.bytes, name, message);
        self.asked.push(Asked::Publish(self.bytes.len() - before));
        self.broadcasts += 1;
        self.bytes.len() - before
    }

    pub(super) fn subscribe(&mut self, scheme: &Scheme, name: &Arc<str>) {
        scheme.put_subscription(&mut self.bytes, b"SUBSCRIBE", name);
        self.asked.push(Asked::Subscribe(name.clone()));
    }

    pub(super) fn unsubscribe(&mut self, scheme: &Scheme, name: &str) {
        scheme.put_subscription(&mut self.bytes, b"UNSUBSCRIBE", name);
        self.asked.push(Asked::Unsubscribe);
    }

    pub(super) fn ping(&mut self) {
        put_command(&mut self.bytes, &[b"PING"]);
        self.asked.push(Asked::Ping(SystemTime::now()));
    }
}
