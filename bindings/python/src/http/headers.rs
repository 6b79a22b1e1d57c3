//! Headers on their way to Python and back.

use ferrule::Object;
use ferrule::protocol::http::{self as engine, ClientResponse, Request};
use pyo3::exceptions::{PyKeyError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyInt, PyIterator, PyList, PyString};
use pyo3::{ffi, intern};

use crate::thread_exit::guard_thread;

/// A peer's bytes as text. What is not UTF-8 becomes surrogates, which `add_headers` turns back.
pub fn text<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the call reads `len` bytes, and returns a new reference or null with an exception set.
    unsafe {
        let (start, len) = (bytes.as_ptr().cast(), bytes.len() as ffi::Py_ssize_t);
        Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_DecodeUTF8(start, len, c"surrogateescape".as_ptr()))
    }
}

/// Gives `add` each header of a mapping, or of an iterable of pairs.
#[inline]
pub fn add_headers(headers: Option<&Bound<'_, PyAny>>, mut add: impl FnMut(&[u8], &[u8])) -> PyResult<()> {
    let Some(headers) = headers else { return Ok(()) };
    guard_thread();
    let mut add_pair = |name: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>| {
        with_bytes(name, &mut |name| {
            with_bytes(value, &mut |value| {
                add(name, value);
                Ok(())
            })
        })
    };
    // Another thread may change a dict meanwhile, unless the GIL keeps it out.
    if let Some(dict) = headers.cast_exact::<PyDict>().ok().filter(|_| cfg!(not(Py_GIL_DISABLED))) {
        return dict.iter().try_for_each(|(name, value)| add_pair(&name, &value));
    }
    let items = headers.getattr_opt(intern!(headers.py(), "items"))?.map(|it| it.call0()).transpose()?;
    items.as_ref().unwrap_or(headers).try_iter()?.try_for_each(|pair| {
        let (name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = pair?.extract()?;
        add_pair(&name, &value)
    })
}

fn with_bytes(value: &Bound<'_, PyAny>, take: &mut dyn FnMut(&[u8]) -> PyResult<()>) -> PyResult<()> {
    if let Ok(text) = value.cast::<PyString>() {
        if let Ok(text) = text.to_str() {
            return take(text.as_bytes());
        }
        // SAFETY: the object is a live `str`, and the result is a new reference or null with an exception set.
        let encoded = unsafe {
            let errors = c"surrogateescape".as_ptr();
            let encoded = ffi::PyUnicode_AsEncodedString(value.as_ptr(), c"utf-8".as_ptr(), errors);
            Bound::from_owned_ptr_or_err(value.py(), encoded)
        };
        with_bytes(&encoded?, take)
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        take(bytes.as_bytes())
    } else if value.is_exact_instance_of::<PyInt>() {
        with_bytes(value.str()?.as_any(), take)
    } else {
        let name = value.get_type().name()?;
        Err(PyTypeError::new_err(format!("a header is made of str, bytes or int, not {name}")))
    }
}

/// Those of the request or the response that it holds.
#[pyclass(frozen, immutable_type, mapping, module = "ferrule.http")]
pub struct Headers(pub Object);

impl Headers {
    fn view(&self) -> engine::Headers<'_> {
        let of_response = || self.0.get().map(ClientResponse::headers);
        self.0.get().map(Request::headers).or_else(of_response).expect("only these two have headers")
    }
}

#[pymethods]
impl Headers {
    fn __getitem__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        text(py, self.view().get(name).ok_or_else(|| PyKeyError::new_err(name.to_owned()))?)
    }

    #[pyo3(signature = (name, default = None, /))]
    fn get<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        default: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.view().get(name).map_or(Ok(default), |value| text(py, value).map(Some))
    }

    #[pyo3(signature = (name, /))]
    fn get_all<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.view().get_all(name).map(|value| text(py, value)).collect()
    }

    fn __contains__(&self, name: &Bound<'_, PyAny>) -> bool {
        name.extract().is_ok_and(|name| self.view().get(name).is_some())
    }

    fn __len__(&self) -> usize {
        self.view().iter().count()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        PyList::new(py, self.keys())?.try_iter()
    }

    fn keys(&self) -> Vec<&str> {
        self.view().iter().map(|(name, _)| name).collect()
    }

    fn values<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.view().iter().map(|(_, value)| text(py, value)).collect()
    }

    fn items<'py>(&self, py: Python<'py>) -> PyResult<Vec<(&str, Bound<'py, PyAny>)>> {
        self.view().iter().map(|(name, value)| Ok((name, text(py, value)?))).collect()
    }

    fn __repr__(&self) -> String {
        format!("<Headers {}>", self.keys().join(", "))
    }
}
