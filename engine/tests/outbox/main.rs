//! The outbox, marks and timed batching: on a test channel, and on sockets where the kernel matters.

#[path = "../engine/support.rs"]
mod support;

mod batching;
mod queueing;
mod sockets;

use ferrule::*;

/// `None` while the promise has not ended.
fn outcome(promise: &Promise<()>) -> Option<Result<(), ErrorKind>> {
    promise.result().map(|result| result.map_err(|error| error.kind()))
}

fn sent_lines(test: &mut TestChannel) -> Vec<String> {
    String::from_utf8(test.take_sent()).unwrap().lines().map(String::from).collect()
}
