//! The recipe for a requests handler.

use ferrule::handlers::{self, RequestId, RequestsOptions};
use ferrule::{Handler, Message};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyString};
use pyo3::{PyTraverseError, PyVisit};

use crate::call::{call, call_back, plain_callback};
use crate::channel::Channel;
use crate::errors::OrRaise;
use crate::held::Held;
use crate::interpreter::in_python;
use crate::message::{immutable_bytes, incoming};
use crate::options::from_keywords;

#[pyclass(frozen, immutable_type, module = "ferrule.clients")]
pub struct Requests {
    options: RequestsOptions,
    request_id: Option<Py<PyAny>>,
    reply_id: Option<Py<PyAny>>,
    on_late: Option<Py<PyAny>>,
}

impl Requests {
    pub fn instantiate(&self, py: Python<'_>, pipeline: &ferrule::Pipeline) -> PyResult<Box<dyn Handler>> {
        let (options, hold) = (self.options.clone(), |it: &Py<PyAny>| Held::from(it.bind(py).clone()));
        let made = match self.request_id.as_ref().map(hold) {
            Some(find) => handlers::Requests::with_ids(pipeline, options, extractor(find)),
            None => handlers::Requests::new(pipeline, options),
        };
        let mut handler = made.or_raise(py)?;
        if let Some(find) = self.reply_id.as_ref().or(self.request_id.as_ref()).map(hold) {
            handler = handler.reply_id(extractor(find));
        }
        if let Some(on_late) = self.on_late.as_ref().map(hold) {
            handler = handler.on_late(move |cx, reply| {
                in_python(|py| {
                    let channel = Bound::new(py, Channel(cx.channel().clone()))?.into_any();
                    call_back(on_late.bind(py), &[channel, incoming(py, reply)?])
                })
            });
        }
        Ok(Box::new(handler))
    }
}

fn extractor(find: Held) -> impl Fn(&Message<'_>) -> ferrule::Result<Option<RequestId>> {
    move |message| in_python(|py| to_id(&call(find.bind(py), &[incoming(py, message)?])?))
}

fn to_id(id: &Bound<'_, PyAny>) -> PyResult<Option<RequestId>> {
    if id.is_none() {
        Ok(None)
    } else if let Ok(text) = id.cast::<PyString>() {
        Ok(Some(text.to_str()?.into()))
    } else if id.is_instance_of::<PyInt>() {
        Ok(Some(match id.extract::<u64>() {
            Ok(number) => number.into(),
            Err(_) => id.str()?.to_str()?.into(),
        }))
    } else if let Ok(bytes) = immutable_bytes(id) {
        Ok(Some(bytes.as_bytes().into()))
    } else {
        Err(PyTypeError::new_err(format!("an id is bytes, str, int or None, not {}", id.get_type().name()?)))
    }
}

#[pymethods]
impl Requests {
    #[new]
    #[pyo3(signature = (request_id = None, *, reply_id = None, on_late = None, **options))]
    fn new(
        py: Python<'_>,
        request_id: Option<Bound<'_, PyAny>>,
        reply_id: Option<Bound<'_, PyAny>>,
        on_late: Option<Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let checked = |name, function: Option<Bound<'_, PyAny>>| {
            function.map(|it| plain_callback(name, it).map(|held| held.clone_ref(py))).transpose()
        };
        Ok(Self {
            options: from_keywords(options)?,
            request_id: checked("request_id", request_id)?,
            reply_id: checked("reply_id", reply_id)?,
            on_late: checked("on_late", on_late)?,
        })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        [&self.request_id, &self.reply_id, &self.on_late].into_iter().try_for_each(|it| visit.call(it))
    }
}
