//! The calls on a client.

use std::ffi::{c_char, c_void};
use std::time::Duration;

use ferrule::protocol::mqtt::{Client, ClientStats, Receipt, Subscription};
use ferrule::{Promise, Result};

use super::message::{ferrule_mqtt_message, ferrule_mqtt_subscription};
use super::starting::{CLIENTS, ferrule_mqtt_client, ferrule_mqtt_message_fn};
use crate::boundary::{CText, ferrule_millis, guard, offer, produce, put_text, required};
use crate::error::{call_fallible, from_user};
use crate::growing::fill_struct;
use crate::link_state::ferrule_link_state;
use crate::promise::ferrule_promise;
use crate::status::ferrule_status;

/// What an MQTT client holds now, and how its publishes have ended so far.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_mqtt_stats {
    pub size: usize,
    /// Publishes that wait to be sent, or to be sent again.
    pub queued: u64,
    /// Publishes that await their acknowledgement.
    pub in_flight: u64,
    /// Received messages whose acknowledgement has not gone out.
    pub unacknowledged: u64,
    /// Publishes that the broker has acknowledged or, at QoS 0, that the connection has taken.
    pub published: u64,
    /// Publishes that the broker has refused, or that are past the limits which it has stated.
    pub refused: u64,
    /// Publishes that were never sent.
    pub not_sent: u64,
    /// Publishes that were sent, and given up without an answer.
    pub outcome_unknown: u64,
    /// Received QoS 0 messages that a full inbox has dropped, to reach an answer behind them.
    pub dropped: u64,
}

fn offer_promise(
    client: ferrule_mqtt_client,
    promise: Option<&mut ferrule_promise>,
    call: impl FnOnce(&Client) -> Result<Promise<()>>,
) -> ferrule_status {
    guard(|| call(&client.get()?).map(|made| offer(promise, || made.into())))
}

/// Queues a copy of the message, and never waits: a full queue gives FERRULE_ERROR_OVERLOADED.
///
/// `promise`, unless NULL, gets a new one. It is kept when the broker has acknowledged the message or, at
/// QoS 0, when the kernel has it. It fails as FERRULE_ERROR_PROTOCOL if the broker refuses, and as
/// FERRULE_ERROR_NOT_SENT or FERRULE_ERROR_OUTCOME_UNKNOWN if it has to be given up. Without a promise a
/// failure is logged. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_publish(
    client: ferrule_mqtt_client,
    message: Option<&ferrule_mqtt_message>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    guard(|| {
        let (client, message) = (client.get()?, required("message", message)?.get()?);
        match promise {
            Some(promise) => client.publish(&message).map(|made| *promise = made.into()),
            None => client.publish_untracked(&message),
        }
    })
}

/// Like ferrule_mqtt_publish(), but it waits for room in the queue. After FERRULE_ERROR_TIMED_OUT nothing is
/// queued. Any thread but a loop's.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_send(
    client: ferrule_mqtt_client,
    message: Option<&ferrule_mqtt_message>,
    timeout: ferrule_millis,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    guard(|| {
        let (client, message) = (client.get()?, required("message", message)?.get()?);
        let timeout = Duration::from_millis(timeout);
        match promise {
            Some(promise) => client.send(&message, timeout).map(|made| *promise = made.into()),
            None => client.send_untracked(&message, timeout),
        }
    })
}

/// A new promise that is kept when the queue has room, and fails if the client closes first. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_writable(
    client: ferrule_mqtt_client,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || Ok(client.get()?.writable()?.into()))
}

/// Subscribes, now and whenever the broker has lost the session. `promise`, unless NULL, gets a new one,
/// which fails if the broker refuses. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_subscribe(
    client: ferrule_mqtt_client,
    filter: CText,
    qos: u8,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    offer_promise(client, promise, |client| {
        client.subscribe(Subscription::new(filter.get("filter")?, i64::from(qos).try_into()?))
    })
}

/// Like ferrule_mqtt_subscribe(), with MQTT 5's options. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_subscribe_with(
    client: ferrule_mqtt_client,
    subscription: Option<&ferrule_mqtt_subscription>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    offer_promise(client, promise, |client| client.subscribe(required("subscription", subscription)?.get()?))
}

/// Ends a subscription. `promise`, unless NULL, gets a new one. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_unsubscribe(
    client: ferrule_mqtt_client,
    filter: CText,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    offer_promise(client, promise, |client| client.unsubscribe(filter.get("filter")?))
}

/// Waits for the next message of a client without `on_message`, and gives it to `callback` on this thread,
/// just as that would get it. It returns the callback's status, FERRULE_ERROR_TIMED_OUT, or
/// FERRULE_ERROR_CLOSED once the client is closing. One thread at a time, unless `manual_ack` is set, and
/// not a loop's.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_receive(
    client: ferrule_mqtt_client,
    timeout: ferrule_millis,
    callback: ferrule_mqtt_message_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| {
        let (running, callback) = (client.get()?, required("callback", callback)?);
        let received = running.receive(Duration::from_millis(timeout))?;
        let (receipt, message) = (received.receipt(), received.message());
        match call_fallible("the callback", || {
            callback(client, &ferrule_mqtt_message::new(&message, receipt.0), user)
        }) {
            Ok(()) if running.options().manual_ack => Ok(()),
            Ok(()) => running.ack(receipt).map(drop),
            Err(error) => running.fail(receipt, error.clone()).and(Err(error)),
        }
    })
}

/// Acknowledges a message, in any order. The broker hears of it once all that came before it are
/// acknowledged too. `in_time`, unless NULL, becomes false at QoS 0, for a second call, and at QoS 1 if the
/// connection that brought the message has ended. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_ack(
    client: ferrule_mqtt_client,
    receipt: u64,
    in_time: Option<&mut bool>,
) -> ferrule_status {
    guard(|| client.get()?.ack(Receipt(receipt)).map(|was_owed| offer(in_time, || was_owed)))
}

/// Logs that a message could not be handled, with one of FERRULE_ERROR_* and `text`, and leaves it
/// unacknowledged. At QoS 1 and 2 it ends the connection, so that a persistent session brings the message
/// again. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_fail(
    client: ferrule_mqtt_client,
    receipt: u64,
    status: ferrule_status,
    text: CText,
) -> ferrule_status {
    guard(|| client.get()?.fail(Receipt(receipt), from_user(status, text)?))
}

/// A new promise that is kept once the broker has accepted a connection. It fails if the client closes, or
/// if the broker or TLS refuses an attempt. The client itself goes on trying. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_ready(
    client: ferrule_mqtt_client,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || Ok(client.get()?.ready()?.into()))
}

/// The state at this moment. FERRULE_LINK_LOGGING_IN lasts from CONNECT to CONNACK. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_get_state(
    client: ferrule_mqtt_client,
    state: Option<&mut ferrule_link_state>,
) -> ferrule_status {
    produce("state", state, || Ok((&client.get()?.state()?).into()))
}

/// Copies the name of the session into `text`, as ferrule_pipeline_dump() does its line. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_mqtt_client_id(
    client: ferrule_mqtt_client,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    // SAFETY: C passes an array of that capacity.
    guard(|| unsafe { put_text(client.get()?.client_id(), text, capacity, needed) })
}

/// Fills `stats`, whose sizeof is `size`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_mqtt_get_stats(
    client: ferrule_mqtt_client,
    stats: *mut ferrule_mqtt_stats,
    size: usize,
) -> ferrule_status {
    let read = || {
        let ClientStats {
            queued,
            in_flight,
            unacknowledged,
            published,
            refused,
            not_sent,
            outcome_unknown,
            dropped,
        } = client.get()?.stats()?;
        Ok(ferrule_mqtt_stats {
            size,
            queued,
            in_flight,
            unacknowledged,
            published,
            refused,
            not_sent,
            outcome_unknown,
            dropped,
        })
    };
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("stats", stats, size, read) }
}

/// Takes no more publishes and delivers no more messages. Once every publish has ended, or after `timeout`,
/// it sends DISCONNECT. It does not wait; `promise`, unless NULL, gets that of ferrule_mqtt_closed(). The
/// handle still needs its release. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_close(
    client: ferrule_mqtt_client,
    timeout: ferrule_millis,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    offer_promise(client, promise, |client| client.close(Duration::from_millis(timeout)))
}

/// Ends the client at once, with no DISCONNECT, so the broker publishes the will. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_abort(client: ferrule_mqtt_client) -> ferrule_status {
    guard(|| client.get()?.abort())
}

/// A new promise that ends after FERRULE_LINK_CLOSED and `destroy`. If publishes were left it fails, as
/// FERRULE_ERROR_OUTCOME_UNKNOWN or FERRULE_ERROR_NOT_SENT. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_closed(
    client: ferrule_mqtt_client,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || Ok(client.get()?.closed().into()))
}

/// A new handle to the same client. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_client_retain(
    client: ferrule_mqtt_client,
    retained: Option<&mut ferrule_mqtt_client>,
) -> ferrule_status {
    produce("retained", retained, || Ok(ferrule_mqtt_client { id: CLIENTS.insert(client.get()?) }))
}

/// Ends the handle, and leaves the client running. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_client_release(client: ferrule_mqtt_client) -> ferrule_status {
    guard(|| CLIENTS.remove(client.id).map(drop))
}
