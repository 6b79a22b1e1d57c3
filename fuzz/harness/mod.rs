//! Harnesses that turn any bytes into a test. libFuzzer drives them, and so does `engine/tests/fuzz.rs`.

pub mod addresses;
pub mod codecs;
pub mod http;
pub mod mqtt;
pub mod mqtt_client;
pub mod pipeline;
pub mod redis;
pub mod tls;
pub mod websocket;

mod input;
mod loopback;

use std::sync::{Arc, Mutex, Once};

use ferrule::buffer::{LeakTracking, pool_stats, set_leak_tracking};
use ferrule::{Promise, log};

pub use input::Input;

/// Runs one case, which must leave no buffer alive and log only single lines. One thread at a time.
pub fn check(harness: fn(Input<'_>), data: &[u8]) {
    static SETUP: Once = Once::new();
    SETUP.call_once(|| {
        set_leak_tracking(LeakTracking::Off);
        let is_one_line = |record: &log::Record<'_>| {
            assert!(!record.message.contains(char::is_control), "{:?}", record.message);
        };
        log::set_sink(Some((log::Level::Debug, Arc::new(is_one_line))));
    });
    let before = pool_stats().live_buffers;
    harness(Input(data));
    assert_eq!(pool_stats().live_buffers, before, "buffers have outlived their channels");
}

/// What callbacks share with their harness.
#[derive(Default)]
struct Shared<T>(Arc<Mutex<T>>);

impl<T> Shared<T> {
    fn with<R>(&self, access: impl FnOnce(&mut T) -> R) -> R {
        access(&mut self.0.lock().unwrap())
    }

    fn take(&self) -> T
    where
        T: Default,
    {
        self.with(std::mem::take)
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Counts how often each promise calls back.
#[derive(Clone, Default)]
struct Endings(Shared<Vec<usize>>);

impl Endings {
    fn watch<T: Clone + Send + 'static>(&self, promise: &Promise<T>) {
        let (counts, index) = (self.0.clone(), self.0.with(|it| it.len()));
        counts.with(|it| it.push(0));
        promise.on_done(move |_| counts.with(|it| it[index] += 1)).unwrap();
    }

    fn assert_each_came_once(&self) {
        let counts = self.0.take();
        assert!(counts.iter().all(|count| *count == 1), "the promises ended {counts:?} times");
    }
}

/// Bytes as they can be read in a failed assertion.
fn shown(bytes: &[u8]) -> String {
    bytes.escape_ascii().to_string()
}

fn find(bytes: &[u8], part: &[u8]) -> Option<usize> {
    bytes.windows(part.len()).position(|it| it == part)
}
