//! A channel without a socket, for tests.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, TryLockError};
use std::time::Duration;

use ferrule::buffer::AnyBuffer;
use ferrule::handles::HandleTable;
use ferrule::{Error, ErrorKind, OwnedMessage, Result, TestChannel};

use crate::boundary::{bytes, ferrule_millis, guard, produce, required};
use crate::buffer::ferrule_buffer;
use crate::channel::ferrule_channel;
use crate::close_reason::ferrule_close_reason;
use crate::connection_options::ferrule_connection_options;
use crate::message::{ferrule_kind, ferrule_message_kind};
use crate::mirror::{read_options, saturate};
use crate::object::ferrule_object;
use crate::pipeline::{ferrule_setup_fn, set_up};
use crate::status::ferrule_status;

static TESTS: HandleTable<Arc<Mutex<TestChannel>>> = HandleTable::new("test channel");

/// A real channel and pipeline with no socket and no thread. The test is the peer, and moves the clock.
/// Each call first runs whatever is due, on the calling thread, so none can be made from its callbacks.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_test {
    pub id: u64,
}

impl ferrule_test {
    fn with<R>(self, step: impl FnOnce(&mut TestChannel) -> R) -> Result<R> {
        match TESTS.get(self.id)?.try_lock() {
            Ok(mut test) => Ok(step(&mut test)),
            Err(TryLockError::Poisoned(poisoned)) => Ok(step(&mut poisoned.into_inner())),
            Err(TryLockError::WouldBlock) => {
                Err(Error::new(ErrorKind::WouldDeadlock, "the test channel is inside another call"))
            }
        }
    }
}

/// A message that passed a test channel's last handler.
#[repr(C)]
pub struct ferrule_taken {
    /// FERRULE_KIND_NONE if there was none.
    pub kind: ferrule_kind,
    /// For bytes or text, a new buffer.
    pub buffer: ferrule_buffer,
    /// For an object, a new handle.
    pub object: ferrule_object,
}

/// Sets up and opens a new test channel, to be ended with ferrule_test_free(). NULL options mean the
/// defaults. `setup` runs before the call returns, which gives its error; `user` is only borrowed.
/// Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_test_new(
    options: *const ferrule_connection_options,
    setup: ferrule_setup_fn,
    user: *mut c_void,
    test: Option<&mut ferrule_test>,
) -> ferrule_status {
    produce("test", test, || {
        // SAFETY: C passes a struct that starts with its size.
        let (options, setup) = (unsafe { read_options(options) }?, required("setup", setup)?);
        let test = TestChannel::with_options(options, |pipeline| set_up(setup, pipeline, user))?;
        Ok(ferrule_test { id: TESTS.insert(Arc::new(Mutex::new(test))) })
    })
}

/// Aborts the channel if it is open, and ends the handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_test_free(test: ferrule_test) -> ferrule_status {
    guard(|| TESTS.remove(test.id).map(drop))
}

/// The channel under test. One thread at a time.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_test_channel(
    test: ferrule_test,
    channel: Option<&mut ferrule_channel>,
) -> ferrule_status {
    produce("channel", channel, || test.with(|it| it.channel().into()))
}

/// Runs whatever is due, such as calls made on the channel. One thread at a time.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_test_run(test: ferrule_test) -> ferrule_status {
    guard(|| test.with(TestChannel::run))
}

/// The peer sends a copy of the bytes, in one piece. One thread at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_test_receive(
    test: ferrule_test,
    data: *const c_void,
    len: usize,
) -> ferrule_status {
    // SAFETY: C passes `len` bytes that outlive the call.
    guard(|| unsafe { bytes("data", data, len) }.and_then(|data| test.with(|it| it.receive(data))))
}

/// The peer ends its side. One thread at a time.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_test_end_input(test: ferrule_test) -> ferrule_status {
    guard(|| test.with(TestChannel::end_input))
}

/// The peer resets the connection. One thread at a time.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_test_reset(test: ferrule_test) -> ferrule_status {
    guard(|| test.with(TestChannel::reset))
}

/// Lets the peer take only this many more bytes; at the start it is FERRULE_UNLIMITED. One thread at a time.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_test_set_send_window(test: ferrule_test, window: u64) -> ferrule_status {
    guard(|| test.with(|it| it.set_send_window(Some(saturate(window)))))
}

/// Moves the clock, and runs each timer at its own time. One thread at a time.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_test_advance(test: ferrule_test, time: ferrule_millis) -> ferrule_status {
    guard(|| test.with(|it| it.advance(Duration::from_millis(time))))
}

/// A new buffer with the bytes that the peer has taken since the last call. One thread at a time.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_test_take_sent(
    test: ferrule_test,
    sent: Option<&mut ferrule_buffer>,
) -> ferrule_status {
    produce("sent", sent, || {
        AnyBuffer::copy_from(&test.with(TestChannel::take_sent)?).map(ferrule_buffer::new)
    })
}

/// The oldest message that passed the last handler, with a new handle. One thread at a time.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_test_take_message(
    test: ferrule_test,
    taken: Option<&mut ferrule_taken>,
) -> ferrule_status {
    produce("taken", taken, || {
        let owned = test.with(TestChannel::take_message)?;
        let message = owned.as_ref().map(OwnedMessage::as_message);
        let (mut buffer, mut object) = (ferrule_buffer { id: 0 }, ferrule_object { id: 0 });
        match message.map(|it| it.retain()) {
            Some(OwnedMessage::Binary(bytes) | OwnedMessage::Text(bytes)) => {
                buffer = ferrule_buffer::new(bytes)
            }
            Some(OwnedMessage::Object(value)) => object = value.into(),
            None => {}
        }
        Ok(ferrule_taken { kind: ferrule_message_kind(message.as_ref()), buffer, object })
    })
}

/// Fails with the oldest error that no handler took, or gives FERRULE_OK if there is none. One thread at a
/// time.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_test_take_error(test: ferrule_test) -> ferrule_status {
    guard(|| test.with(TestChannel::take_error)?.map_or(Ok(()), Err))
}

/// Whether the peer has seen FIN. One thread at a time.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_test_has_ended_output(
    test: ferrule_test,
    ended: Option<&mut bool>,
) -> ferrule_status {
    produce("ended", ended, || test.with(TestChannel::has_ended_output))
}

/// Why the channel closed, or FERRULE_CLOSE_NONE. One thread at a time.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_test_close_reason(
    test: ferrule_test,
    reason: Option<&mut ferrule_close_reason>,
) -> ferrule_status {
    produce("reason", reason, || Ok(test.with(TestChannel::close_reason)?.as_ref().into()))
}
