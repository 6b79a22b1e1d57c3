//! Stops engines: when asked, when dropped, and before the interpreter finalizes.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ferrule::log::{self, Level};
use ferrule::{Engine, EnginePhase, Error, ErrorKind, is_loop_thread};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::asyncio::Host;
use crate::diagnostics::collect_garbage;
use crate::errors::{OrRaise, to_python};
use crate::interpreter::{self, attached, detached};
use crate::running::Thread;
use crate::waiting::wait;

/// How long channels get to finish their work and send what they have when the interpreter exits.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// How long past its deadline a loop may take to abort its channels before it counts as stuck.
const GRACE: Duration = Duration::from_secs(1);
const EXIT_GRACE: Duration = Duration::from_millis(250);

/// Every engine that may still run a callback. It is locked only while attached, so a fork never finds
/// it locked.
fn engines() -> MutexGuard<'static, Vec<Arc<Engine>>> {
    static ENGINES: Mutex<Vec<Arc<Engine>>> = Mutex::new(Vec::new());
    ENGINES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts an engine that the exit hook will stop.
pub fn adopt(py: Python<'_>, start: impl FnOnce() -> ferrule::Result<Engine>) -> PyResult<Arc<Engine>> {
    if interpreter::is_exiting() {
        return Err(to_python(py, &interpreter::exiting()));
    }
    forget_stopped(py);
    let engine = Arc::new(start().or_raise(py)?);
    engines().push(engine.clone());
    Ok(engine)
}

/// Frees the engines that were dropped and have stopped since, or that belong to a parent process.
fn forget_stopped(py: Python<'_>) {
    if is_loop_thread() {
        return;
    }
    let is_dropped = |it: &&Arc<Engine>| Arc::strong_count(it) == 1 && !it.employs_this_thread();
    let dropped: Vec<_> = engines().iter().filter(is_dropped).cloned().collect();
    for engine in dropped {
        if detached(py, || engine.wait(Duration::ZERO).unwrap_or(true)) {
            forget(&engine);
        }
    }
}

fn forget(engine: &Arc<Engine>) {
    engines().retain(|it| !Arc::ptr_eq(it, engine));
}

/// For an engine whose Python object is gone. That can happen anywhere, so its threads are not waited for.
pub fn abandon(engine: &Arc<Engine>) {
    let timeout = engine.options().stop_timeout;
    let is_ours = engine.request_stop(timeout).is_ok();
    if is_ours && engine.options().on_caller_thread && !interpreter::is_exiting() {
        // Nobody else is left to turn its loop.
        let _ = attached(|py| Ok(stop(py, engine, timeout)));
    }
}

/// Stops an engine and waits for it, except on a loop, on one of its workers, or in the asyncio loop that has
/// to finish its work. An interrupt cuts the wait short, and with it what is still unsent.
pub fn stop(py: Python<'_>, engine: &Arc<Engine>, timeout: Duration) -> PyResult<()> {
    engine.request_stop(timeout).or_raise(py)?;
    if is_loop_thread() || engine.employs_this_thread() || !timeout.is_zero() && is_in_its_host(py, engine)? {
        return Ok(());
    }
    if !wait_until_stopped(py, engine, timeout + GRACE)? {
        return Err(to_python(py, &stuck(timeout)));
    }
    forget(engine);
    Ok(())
}

fn is_in_its_host(py: Python<'_>, engine: &Engine) -> PyResult<bool> {
    Host::of_engine(engine).map_or(Ok(false), |host| host.is_running_here(py))
}

/// For a blocking wait, which would keep the work that a stop waits for from running.
pub fn ensure_stop_can_end(py: Python<'_>, engine: &Engine) -> PyResult<()> {
    if is_in_its_host(py, engine)? && engine.phase() != EnginePhase::Stopped {
        let text = "wait would block the asyncio loop that runs this engine; await engine.stopped()";
        return Err(to_python(py, &Error::new(ErrorKind::WouldDeadlock, text)));
    }
    Ok(())
}

fn wait_until_stopped(py: Python<'_>, engine: &Engine, timeout: Duration) -> PyResult<bool> {
    let host = Host::of_engine(engine);
    let stopped = wait(py, Some(timeout), |slice| {
        host.iter().for_each(|host| host.give_up_stranded_tasks());
        let has_stopped = engine.wait(slice)?;
        if !has_stopped && engine.options().on_caller_thread {
            // Takes the loop over from a thread that no longer turns it. This fails if one is doing so.
            let _ = engine.turn(Duration::ZERO);
        }
        Ok(has_stopped.then_some(()))
    });
    stopped.map(|it| it.is_some()).inspect_err(|_| _ = engine.request_stop(Duration::ZERO))
}

fn stuck(timeout: Duration) -> Error {
    Error::new(ErrorKind::TimedOut, format!("a loop is still inside a callback {timeout:?} after the stop"))
}

#[pyfunction]
fn stop_engines(py: Python<'_>) -> PyResult<()> {
    let mut running = engines().clone();
    running.retain(|engine| engine.request_stop(EXIT_TIMEOUT.min(engine.options().stop_timeout)).is_ok());
    let deadline = Instant::now() + EXIT_TIMEOUT + EXIT_GRACE;
    let waited = running.iter().try_for_each(|engine| {
        if !wait_until_stopped(py, engine, deadline.saturating_duration_since(Instant::now()))? {
            log::write(Level::Warning, None, format_args!("{}", stuck(EXIT_TIMEOUT)));
        }
        Ok(())
    });
    // Engines that variables still hold are released too late for a line in the log.
    if running.iter().all(|engine| engine.phase() == EnginePhase::Stopped) {
        ferrule::buffer::log_leaks(|| collect_garbage(py));
    }
    interpreter::begin_exit();
    waited
}

#[pyfunction]
fn after_fork() {
    Thread::current().forget_callback();
}

pub fn register_hooks(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    py.import("atexit")?.call_method1("register", (wrap_pyfunction!(stop_engines, module)?,))?;
    let hook = [("after_in_child", wrap_pyfunction!(after_fork, module)?)].into_py_dict(py)?;
    py.import("os")?.call_method("register_at_fork", (), Some(&hook)).map(drop)
}
