//! Snapshots of an engine's metrics, and the admin endpoint.

use std::ffi::c_char;
use std::sync::Arc;

use ferrule::Result;
use ferrule::handles::HandleTable;
use ferrule::observe::Snapshot;

use crate::boundary::{CText, guard, items, produce, put_text};
use crate::engine::ferrule_engine;
use crate::growing::fill_struct;
use crate::status::ferrule_status;

static SNAPSHOTS: HandleTable<Arc<Snapshot>> = HandleTable::new("snapshot");

/// All of an engine's metrics, read one after the other while it runs. It never changes, and may outlive the
/// engine. docs/metrics.md lists the names.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_snapshot {
    pub id: u64,
}

impl ferrule_snapshot {
    fn get(self) -> Result<Arc<Snapshot>> {
        SNAPSHOTS.get(self.id)
    }
}

/// Selects the series in which the label `name` has this value.
#[repr(C)]
pub struct ferrule_label {
    pub name: CText,
    pub value: CText,
}

/// A snapshot's main totals, each summed over its labels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_totals {
    pub size: usize,
    pub channels_opened: u64,
    pub channels_closed: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub received_messages: u64,
    pub written_messages: u64,
    pub dropped_messages: u64,
    pub decode_errors: u64,
}

/// A new snapshot. It looks at every channel, and waits for no loop. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_snapshot(
    engine: ferrule_engine,
    snapshot: Option<&mut ferrule_snapshot>,
) -> ferrule_status {
    produce("snapshot", snapshot, || {
        Ok(ferrule_snapshot { id: SNAPSHOTS.insert(engine.get()?.engine.snapshot()?.into()) })
    })
}

/// Ends the handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_snapshot_release(snapshot: ferrule_snapshot) -> ferrule_status {
    guard(|| SNAPSHOTS.remove(snapshot.id).map(drop))
}

/// The sum of the metric's series that have all `count` labels, which may be NULL if that is 0. A histogram
/// gives its count. An unknown metric gives FERRULE_ERROR_NOT_FOUND. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_snapshot_value(
    snapshot: ferrule_snapshot,
    name: CText,
    labels: *const ferrule_label,
    count: usize,
    value: Option<&mut f64>,
) -> ferrule_status {
    produce("value", value, || {
        // SAFETY: C passes that many labels.
        let labels = if count == 0 { &[] } else { unsafe { items("labels", labels, count) }? };
        let labels =
            labels.iter().map(|it| Ok((it.name.get("a label's name")?, it.value.get("a label's value")?)));
        snapshot.get()?.value(name.get("name")?, &labels.collect::<Result<Vec<_>>>()?)
    })
}

/// Fills `totals`, whose sizeof is `size`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_snapshot_totals(
    snapshot: ferrule_snapshot,
    totals: *mut ferrule_totals,
    size: usize,
) -> ferrule_status {
    let read = || {
        let snapshot = snapshot.get()?;
        let total = |name| snapshot.value(&format!("ferrule_{name}_total"), &[]).map(|it| it as u64);
        Ok(ferrule_totals {
            size,
            channels_opened: total("channels_opened")?,
            channels_closed: total("channels_closed")?,
            received_bytes: total("received_bytes")?,
            sent_bytes: total("sent_bytes")?,
            received_messages: total("received_messages")?,
            written_messages: total("written_messages")?,
            dropped_messages: total("dropped_messages")?,
            decode_errors: total("decode_errors")?,
        })
    };
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("totals", totals, size, read) }
}

/// Copies the text that Prometheus scrapes, as ferrule_pipeline_dump() does its line. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_snapshot_to_prometheus(
    snapshot: ferrule_snapshot,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    // SAFETY: C passes an array of that capacity.
    guard(|| unsafe { put_text(&snapshot.get()?.to_prometheus(), text, capacity, needed) })
}

/// The same for JSON: an object with a member for each metric, which has its kind, help and series. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_snapshot_to_json(
    snapshot: ferrule_snapshot,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    // SAFETY: C passes an array of that capacity.
    guard(|| unsafe { put_text(&snapshot.get()?.to_json(), text, capacity, needed) })
}

/// Serves /metrics, /metrics.json, /healthz and /channels from a thread of its own, with no login, until the
/// engine has stopped. A NULL host means 127.0.0.1. `listener`, unless NULL, gets a new handle that tells the
/// port, and whose closing ends the endpoint. Any thread.
#[cfg(feature = "http")]
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_serve_admin(
    engine: ferrule_engine,
    host: CText,
    port: u16,
    listener: Option<&mut crate::listener::ferrule_listener>,
) -> ferrule_status {
    guard(|| {
        let engine = &engine.get()?.engine;
        let serving = match host.optional("host")? {
            Some(host) => engine.serve_admin_on((host, port)),
            None => engine.serve_admin(port),
        };
        serving.map(|it| crate::boundary::offer(listener, || it.into()))
    })
}
