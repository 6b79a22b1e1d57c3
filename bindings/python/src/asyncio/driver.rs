//! Turns an engine's loop from an asyncio loop.
//!
//! What coroutines write is sent by *settling*: a turn without a poll, queued with `call_soon` behind the
//! tasks that are ready. So a batch of writes costs no wake-up, and one send for each channel.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use ferrule::{EngineOptions, Hooks};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::call;
use crate::engine::Engine;
use crate::errors::OrRaise;
use crate::held::Held;
use crate::interpreter::{TurnHooks, attached, detached};
use crate::options::from_keywords;
use crate::waiting::running_callbacks;
use crate::{logging, shutdown};

/// The hooks of a hosted engine, through which its channels also find their asyncio loop.
pub struct Host {
    /// A `ferrule.aio._hosting.Hosting`.
    pub hosting: Held,
    thread: ThreadId,
    is_settle_queued: AtomicBool,
    has_woken_task: AtomicBool,
}

impl Host {
    pub fn of(channel: &ferrule::Channel) -> Option<Arc<Self>> {
        channel.event_loop()?.hooks()
    }

    /// Has the running turn queue a settle. Left to the task's first write, that would run only in the
    /// asyncio loop's next round, after a poll.
    pub fn note_woken_task(&self) {
        self.has_woken_task.store(true, Ordering::Relaxed);
    }

    fn settle_after_task(&self) -> bool {
        let ask = |py: Python<'_>| {
            call(&self.hosting.bind(py).getattr(intern!(py, "settle_after_task"))?, &[])?.is_truthy()
        };
        // After a failure the descriptor wakes the loop, as it does for other threads.
        let is_queued = attached(|py| Ok(ask(py).unwrap_or(false))).unwrap_or(false);
        self.is_settle_queued.fetch_or(is_queued, Ordering::SeqCst);
        is_queued
    }
}

impl Hooks for Host {
    fn turn_ended(&self) {
        TurnHooks.turn_ended();
    }

    fn thread_ending(&self) {
        TurnHooks.thread_ending();
    }

    fn blocks_signals(&self) -> bool {
        TurnHooks.blocks_signals()
    }

    fn will_run_pending(&self) -> bool {
        self.is_settle_queued.load(Ordering::SeqCst)
            || thread::current().id() == self.thread && self.settle_after_task()
    }
}

#[pyclass(frozen, immutable_type, module = "ferrule._native")]
pub struct Driver {
    #[pyo3(get)]
    engine: Py<Engine>,
    host: Arc<Host>,
    call_soon: Py<PyAny>,
    /// When the asyncio loop's timer goes off.
    alarm: Mutex<Option<Instant>>,
}

impl Driver {
    fn run(
        slf: &Bound<'_, Self>,
        turn: impl FnOnce(&ferrule::Engine) -> ferrule::Result<bool> + Send,
    ) -> PyResult<()> {
        let (py, this) = (slf.py(), slf.get());
        let (engine, host) = (&*this.engine.get().0, &*this.host);
        let turned = running_callbacks(py, || detached(py, || turn(engine)));
        if host.has_woken_task.swap(false, Ordering::Relaxed)
            && !host.is_settle_queued.swap(true, Ordering::SeqCst)
        {
            call(this.call_soon.bind(py), &[slf.getattr(intern!(py, "settle"))?])?;
        }
        if let Ok(Some(delay)) = engine.next_timeout() {
            this.set_alarm(py, delay)?;
        }
        turned?.map(drop).or_raise(py)
    }

    /// An alarm that is too early stays: it costs one turn, while moving it could cost on every turn.
    fn set_alarm(&self, py: Python<'_>, delay: Duration) -> PyResult<()> {
        let at = Instant::now() + delay;
        if self.alarm().is_some_and(|alarm| alarm <= at + ALARM_SLACK) {
            return Ok(());
        }
        self.host.hosting.call_method1(py, intern!(py, "set_alarm"), (delay.as_secs_f64(),))?;
        *self.alarm() = Some(at);
        Ok(())
    }

    fn alarm(&self) -> MutexGuard<'_, Option<Instant>> {
        self.alarm.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One deadline, worked out twice from the time left, differs by the time between two clock readings.
const ALARM_SLACK: Duration = Duration::from_micros(500);

#[pymethods]
impl Driver {
    #[new]
    #[pyo3(signature = (hosting, **options))]
    fn new(hosting: Bound<'_, PyAny>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let py = hosting.py();
        let options = EngineOptions { on_caller_thread: true, ..from_keywords(options)? };
        let call_soon = hosting.getattr("loop")?.getattr("call_soon")?.unbind();
        let host = Arc::new(Host {
            hosting: hosting.into(),
            thread: thread::current().id(),
            is_settle_queued: false.into(),
            has_woken_task: false.into(),
        });
        logging::forward(py)?;
        let engine = shutdown::adopt(py, || ferrule::Engine::start_with_hooks(options, host.clone()))?;
        Ok(Self { engine: Py::new(py, Engine(engine))?, host, call_soon, alarm: Mutex::default() })
    }

    fn turn(slf: &Bound<'_, Self>) -> PyResult<()> {
        Self::run(slf, |engine| engine.turn(Duration::ZERO))
    }

    fn on_alarm(slf: &Bound<'_, Self>) -> PyResult<()> {
        *slf.get().alarm() = None;
        Self::turn(slf)
    }

    fn settle(slf: &Bound<'_, Self>) -> PyResult<()> {
        slf.get().host.is_settle_queued.store(false, Ordering::SeqCst);
        Self::run(slf, ferrule::Engine::run_pending)
    }
}
