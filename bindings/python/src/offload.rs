//! Worker pools, and handlers whose callbacks run on them.

use ferrule::{Error, ErrorKind, Handler, Interests, Message, OffloadOptions, Result, with_worker_state};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::call::{Callback, call, call_back, plain_callback};
use crate::callbacks::Callbacks;
use crate::channel::Channel;
use crate::context::Context;
use crate::engine::Engine;
use crate::errors::{OrRaise, invalid, to_python};
use crate::handler::PythonHandler;
use crate::held::Held;
use crate::interpreter::{detached, in_python};
use crate::message::{incoming, to_object};
use crate::options::from_keywords;
use crate::promise::Promise;
use crate::running::Thread;
use crate::values::from_package;

#[pymodule]
pub mod offload {
    #[pymodule_export]
    use super::{Offload, WorkerPool, worker_state};
}

/// What `on_start` returned, with the call that hands it to `on_stop`.
struct WorkerState {
    value: Held,
    stop: Option<Callback>,
}

impl WorkerState {
    fn new(py: Python<'_>, start: Option<&Held>, stop: Option<&Held>) -> PyResult<Self> {
        let value = start.map_or_else(|| Ok(py.None().into_bound(py)), |start| call(start.bind(py), &[]))?;
        let stop = stop.map(|stop| Callback::new(stop.bind(py).clone(), PyTuple::new(py, [&value])?));
        Ok(Self { stop: stop.transpose()?, value: value.into() })
    }
}

impl Drop for WorkerState {
    fn drop(&mut self) {
        self.stop.iter().for_each(|stop| stop.run_logged("a worker's on_stop"));
    }
}

#[pyfunction]
fn worker_state(py: Python<'_>) -> PyResult<Py<PyAny>> {
    with_worker_state(|state: &mut WorkerState| state.value.clone_ref(py)).map_err(|_| {
        let text = "this thread is no worker of a pool with on_start";
        to_python(py, &Error::new(ErrorKind::NotFound, text))
    })
}

#[pyclass(frozen, immutable_type, module = "ferrule.offload")]
pub struct WorkerPool(ferrule::WorkerPool);

/// A call to make on a worker.
fn task(
    work: Bound<'_, PyAny>,
    arguments: Bound<'_, PyTuple>,
) -> PyResult<impl FnOnce() -> Result<ferrule::Object> + Send + use<>> {
    let (work, arguments) = (plain_callback("a worker's task", work)?, Held::from(arguments));
    Ok(move || in_python(|py| Ok(to_object(&call(work.bind(py), arguments.bind(py).as_slice())?))))
}

#[pymethods]
impl WorkerPool {
    #[new]
    #[pyo3(signature = (engine, *, on_start = None, on_stop = None, **options))]
    fn new(
        py: Python<'_>,
        engine: &Engine,
        on_start: Option<Bound<'_, PyAny>>,
        on_stop: Option<Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let start = on_start.map(|it| plain_callback("on_start", it)).transpose()?;
        let stop = on_stop.map(|it| plain_callback("on_stop", it)).transpose()?;
        let (options, has_hooks) = (from_keywords(options)?, start.is_some() || stop.is_some());
        let make_state = move |_| in_python(|py| WorkerState::new(py, start.as_ref(), stop.as_ref()));
        let started = detached(py, || match has_hooks {
            true => engine.0.worker_pool_with(options, make_state),
            false => engine.0.worker_pool(options),
        });
        started.map(Self).or_raise(py)
    }

    #[pyo3(signature = (work, /, *args))]
    fn submit(&self, work: Bound<'_, PyAny>, args: Bound<'_, PyTuple>) -> PyResult<Promise> {
        let py = work.py();
        self.0.submit(task(work, args)?).map(Promise::new).or_raise(py)
    }

    #[pyo3(signature = (channel, work, done, /))]
    fn submit_for(&self, channel: &Channel, work: Bound<'_, PyAny>, done: Bound<'_, PyAny>) -> PyResult<()> {
        let (py, (promise, completer)) = (work.py(), ferrule::Promise::pair());
        let done = Callback::new(done, PyTuple::new(py, [Promise::new(promise)])?)?;
        let finish = move |result| {
            completer.complete(result);
            done.run_logged("a task's callback");
        };
        self.0.submit_for(&channel.0, task(work, PyTuple::empty(py))?, finish).or_raise(py)
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let stats = self.0.stats();
        let figures = (stats.queued, stats.running, stats.rejected, stats.timed_out);
        from_package(py, "offload", "WorkerPoolStats")?.call1(figures)
    }

    fn __repr__(&self) -> String {
        let (workers, stats) = (self.0.options().workers, self.0.stats());
        format!("<WorkerPool workers={workers}, running={}, queued={}>", stats.running, stats.queued)
    }
}

#[pyclass(frozen, immutable_type, module = "ferrule.offload")]
pub struct Offload {
    pool: ferrule::WorkerPool,
    handler: Py<PyAny>,
    is_parallel: bool,
    key: Option<Py<PyAny>>,
    on_reject: Option<Py<PyAny>>,
    options: OffloadOptions,
}

impl Offload {
    pub fn instantiate(&self, py: Python<'_>, pipeline: &ferrule::Pipeline) -> PyResult<Box<dyn Handler>> {
        let handler = PythonHandler::new(self.handler.bind(py), pipeline)?;
        let stage = match self.is_parallel {
            true => ferrule::Offload::parallel(&self.pool, move || in_python(|py| Ok(handler.twin(py)))),
            false => ferrule::Offload::new(&self.pool, handler),
        };
        let mut stage = stage.and_then(|it| it.with_options(self.options.clone())).or_raise(py)?;
        let hold = |function: &Py<PyAny>| Held::from(function.bind(py).clone());
        if let Some(key) = self.key.as_ref().map(hold) {
            let hash = move |message: &Message<'_>| {
                in_python(|py| Ok(call(key.bind(py), &[incoming(py, message)?])?.hash()? as u64))
            };
            stage = stage.by_key(hash).or_raise(py)?;
        }
        if let Some(reject) = self.on_reject.as_ref().map(hold) {
            stage = stage.on_reject(move |cx, message| {
                in_python(|py| {
                    let arguments =
                        [Bound::new(py, Context(cx.handle()))?.into_any(), incoming(py, message)?];
                    Thread::current().lend(&arguments[0], cx, || call_back(reject.bind(py), &arguments))
                })
            });
        }
        Ok(Box::new(stage))
    }
}

#[pymethods]
impl Offload {
    #[new]
    #[pyo3(signature = (pool, handler, *, parallel = false, key = None, on_reject = None, **options))]
    fn new(
        pool: &WorkerPool,
        handler: Bound<'_, PyAny>,
        parallel: bool,
        key: Option<Bound<'_, PyAny>>,
        on_reject: Option<Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let (py, callbacks) = (handler.py(), Callbacks::of(&handler)?);
        if callbacks.get().has_coroutines() {
            let name = &callbacks.get().name;
            return Err(PyTypeError::new_err(format!(
                "{name} has async def callbacks, which no worker runs"
            )));
        }
        // The engine cannot tell a class with every callback from one that names no interests.
        if callbacks.get().interests.contains(Interests::WRITE) {
            return Err(invalid(
                py,
                format!("{} encodes, which cannot wait for a worker", callbacks.get().name),
            ));
        }
        let keep = |name, function| plain_callback(name, function).map(|it| it.clone_ref(py));
        Ok(Self {
            pool: pool.0.clone(),
            handler: handler.unbind(),
            is_parallel: parallel || key.is_some(),
            key: key.map(|it| keep("key", it)).transpose()?,
            on_reject: on_reject.map(|it| keep("on_reject", it)).transpose()?,
            options: from_keywords(options)?,
        })
    }

    fn __traverse__(&self, visit: pyo3::PyVisit<'_>) -> std::result::Result<(), pyo3::PyTraverseError> {
        [Some(&self.handler), self.key.as_ref(), self.on_reject.as_ref()]
            .into_iter()
            .try_for_each(|it| visit.call(it))
    }
}
