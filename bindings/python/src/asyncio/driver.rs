//! Turns an engine's loop from an asyncio loop.
//!
//! What coroutines write is sent by *settling*: a turn without a poll, queued with `call_soon` behind the
//! tasks that are ready. So a batch of writes costs no wake-up, and one send for each channel.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ferrule::EngineOptions;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::Waiter;
use super::host::Host;
use crate::call::call;
use crate::engine::Engine;
use crate::errors::OrRaise;
use crate::hooks::start_engine;
use crate::interpreter::detached;
use crate::options::from_keywords;
use crate::waiting::running_callbacks;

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
    fn poll(&self, py: Python<'_>) -> PyResult<()> {
        let engine = &*self.engine.get().0;
        running_callbacks(py, || detached(py, || engine.turn(Duration::ZERO)))?.map(drop).or_raise(py)
    }

    /// Runs the next step of each waiter's task, and sends what they wrote.
    fn resume_tasks(&self, py: Python<'_>, waiters: Vec<Py<Waiter>>) -> PyResult<()> {
        let is_settle_queued = self.host.is_settle_due.swap(true, Ordering::SeqCst);
        let mut resumed = Ok(());
        for waiter in waiters {
            // An error here is a `KeyboardInterrupt` or the like, which has to reach the loop first.
            resumed = match resumed {
                Ok(()) => Waiter::resume_now(waiter.bind(py)),
                interrupted => interrupted.and(Waiter::resume_soon(waiter.bind(py))),
            };
        }
        if is_settle_queued { resumed } else { resumed.and(self.run_pending(py)) }
    }

    fn run_pending(&self, py: Python<'_>) -> PyResult<()> {
        self.host.is_settle_due.store(false, Ordering::SeqCst);
        // This is mostly one send, which takes less time than handing the interpreter over can.
        running_callbacks(py, || self.engine.get().0.run_pending())?.map(drop).or_raise(py)
    }

    /// Asks the asyncio loop for the calls that have to follow a turn.
    fn plan_ahead(slf: &Bound<'_, Self>) -> PyResult<()> {
        let (py, this) = (slf.py(), slf.get());
        if this.host.has_woken_task.swap(false, Ordering::Relaxed)
            && !this.host.is_settle_due.swap(true, Ordering::SeqCst)
        {
            // With the flag up and no call queued, the next write would wake nobody.
            call(this.call_soon.bind(py), &[slf.getattr(intern!(py, "settle"))?])
                .inspect_err(|_| drop(this.run_pending(py)))?;
        }
        match this.engine.get().0.next_timeout() {
            Ok(Some(delay)) => this.set_alarm(py, delay),
            _ => Ok(()),
        }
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
    #[pyo3(signature = (hosting, *, resolver = None, **options))]
    fn new(
        hosting: Bound<'_, PyAny>,
        resolver: Option<Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let py = hosting.py();
        let options = EngineOptions { on_caller_thread: true, ..from_keywords(options)? };
        let call_soon = hosting.getattr("loop")?.getattr("call_soon")?.unbind();
        let engine = start_engine(py, options, resolver, |hooks| Arc::new(Host::new(hosting, hooks)))?;
        let host = Host::of_engine(&engine).expect("its hooks are a host");
        Ok(Self { engine: Py::new(py, Engine(engine))?, host, call_soon, alarm: Mutex::default() })
    }

    fn turn(slf: &Bound<'_, Self>) -> PyResult<()> {
        let (py, this) = (slf.py(), slf.get());
        this.host.finished().get_or_insert_default();
        let turned = this.poll(py);
        let finished = this.host.finished().take().filter(|it| !it.is_empty());
        let resumed = finished.map_or(Ok(()), |waiters| this.resume_tasks(py, waiters));
        turned.and(resumed).and(Self::plan_ahead(slf))
    }

    fn on_alarm(slf: &Bound<'_, Self>) -> PyResult<()> {
        *slf.get().alarm() = None;
        Self::turn(slf)
    }

    fn settle(slf: &Bound<'_, Self>) -> PyResult<()> {
        slf.get().run_pending(slf.py()).and(Self::plan_ahead(slf))
    }
}
