//! A channel's handlers, and the user's function that sets them up.

use ferrule::{Handler, Place};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::asyncio::{Inbox, InboxStage};
use crate::call::{call, callable};
use crate::channel::Channel;
use crate::claims::note_place;
use crate::clients::Requests;
use crate::codecs::Codec;
use crate::errors::{OrRaise, invalid};
use crate::handler::PythonHandler;
use crate::interpreter::in_python;
use crate::offload::Offload;
use crate::values::from_package;

#[pyclass(frozen, immutable_type, module = "ferrule")]
pub struct Pipeline(pub ferrule::Pipeline);

/// The user's set-up function in the engine's form. Without one, the pipeline stays empty.
pub fn set_up_with(
    setup: Option<Bound<'_, PyAny>>,
) -> PyResult<impl Fn(&ferrule::Pipeline) -> ferrule::Result<()> + Send + Sync + use<>> {
    if let Some(setup) = &setup {
        call(&from_package(setup.py(), "_handlers", "check_setup")?, std::slice::from_ref(setup))?;
    }
    let setup = setup.map(callable).transpose()?;
    Ok(move |pipeline: &ferrule::Pipeline| {
        let Some(setup) = &setup else { return Ok(()) };
        in_python(|py| {
            let pipeline = Bound::new(py, Pipeline(pipeline.clone()))?.into_any();
            let result = call(setup.bind(py), std::slice::from_ref(&pipeline))?;
            if !result.is_none() {
                call(&from_package(py, "_handlers", "check_setup_result")?, &[result, pipeline])?;
            }
            Ok(())
        })
    })
}

fn to_handler(object: &Bound<'_, PyAny>, pipeline: &ferrule::Pipeline) -> PyResult<Box<dyn Handler>> {
    if let Ok(inbox) = object.cast_exact::<Inbox>() {
        return Ok(Box::new(InboxStage(inbox.clone().into())));
    }
    if let Ok(offload) = object.cast_exact::<Offload>() {
        return offload.get().instantiate(object.py(), pipeline);
    }
    if let Ok(requests) = object.cast_exact::<Requests>() {
        return requests.get().instantiate(object.py(), pipeline);
    }
    match object.cast::<Codec>() {
        Ok(codec) => Ok(codec.get().instantiate()),
        Err(_) => Ok(Box::new(PythonHandler::new(object, pipeline)?)),
    }
}

impl Pipeline {
    fn insert(&self, place: Place<'_>, name: Option<&str>, handler: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0
            .insert(place, name, to_handler(handler, &self.0)?)
            .map(|id| note_place(handler, id))
            .or_raise(handler.py())
    }
}

#[pymethods]
impl Pipeline {
    #[pyo3(signature = (*handlers, name = None))]
    fn add(&self, handlers: &Bound<'_, PyTuple>, name: Option<&str>) -> PyResult<()> {
        if name.is_some() && handlers.len() != 1 {
            return Err(invalid(handlers.py(), format!("a name is for one handler, not {}", handlers.len())));
        }
        // All are checked first, so that a wrong one leaves the pipeline as it was.
        let checked: Vec<_> = handlers.iter().map(|it| to_handler(&it, &self.0)).collect::<PyResult<_>>()?;
        checked
            .into_iter()
            .zip(handlers)
            .try_for_each(|(it, object)| {
                self.0.insert(Place::Last, name, it).map(|id| note_place(&object, id))
            })
            .or_raise(handlers.py())
    }

    #[pyo3(signature = (handler, *, name = None))]
    fn add_first(&self, handler: &Bound<'_, PyAny>, name: Option<&str>) -> PyResult<()> {
        self.insert(Place::First, name, handler)
    }

    #[pyo3(signature = (other, handler, *, name = None))]
    fn add_before(&self, other: &str, handler: &Bound<'_, PyAny>, name: Option<&str>) -> PyResult<()> {
        self.insert(Place::Before(other), name, handler)
    }

    #[pyo3(signature = (other, handler, *, name = None))]
    fn add_after(&self, other: &str, handler: &Bound<'_, PyAny>, name: Option<&str>) -> PyResult<()> {
        self.insert(Place::After(other), name, handler)
    }

    #[pyo3(signature = (other, handler, *, name = None))]
    fn replace(&self, other: &str, handler: &Bound<'_, PyAny>, name: Option<&str>) -> PyResult<()> {
        self.insert(Place::InsteadOf(other), name.or(Some(other)), handler)
    }

    fn remove(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        self.0.remove(name).or_raise(py)
    }

    #[getter]
    fn names(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.0.names().or_raise(py)
    }

    #[getter]
    fn channel(&self) -> Channel {
        Channel(self.0.channel().clone())
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("<Pipeline of {}: {}>", self.0.channel(), self.0)
    }
}
