//! A request that the HTTP server has passed on, and the ways to answer it.

use ferrule::protocol::http as engine;
use ferrule::{Message, Object};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};

use super::headers::{Headers, add_headers, text};
use crate::channel::Channel;
use crate::errors::{OrRaise, invalid};
use crate::message::Outgoing;
use crate::pipeline::set_up_with;
use crate::promise::Promise;
use crate::running::Thread;
use crate::waiting::send_waiting;

#[pyclass(frozen, immutable_type, module = "ferrule.http")]
pub struct Request(pub Object);

impl Request {
    #[inline(always)]
    fn inner(&self) -> &engine::Request {
        self.0.get().expect("only requests are wrapped")
    }

    #[inline(always)]
    fn begin(
        &self,
        py: Python<'_>,
        status: i64,
        headers: Option<&Bound<'_, PyAny>>,
        reason: Option<&str>,
    ) -> PyResult<engine::Response<'_, 'static>> {
        let status = status.try_into().map_err(|_| invalid(py, format!("{status} is not an HTTP status")))?;
        let mut response = match reason {
            None => self.inner().response(status),
            Some(reason) => self.inner().response_with_reason(status, reason),
        };
        add_headers(headers, |name, value| response.add_header(name, value))?;
        Ok(response)
    }
}

pub fn body_or_empty<'a>(body: Option<&'a Bound<'_, PyAny>>) -> PyResult<Outgoing<'a>> {
    body.map_or(Ok(Outgoing::Borrowed(Message::from(&[][..]))), Outgoing::new)
}

/// A dict in which the first value of each name counts.
fn first_values<'py>(
    py: Python<'py>,
    pairs: impl Iterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (name, value) in pairs {
        let name = text(py, name.as_ref())?;
        if !dict.contains(&name)? {
            dict.set_item(name, text(py, value.as_ref())?)?;
        }
    }
    Ok(dict)
}

#[pymethods]
impl Request {
    #[getter]
    fn method<'py>(&self, py: Python<'py>) -> Bound<'py, PyString> {
        match self.inner().method() {
            "GET" => intern!(py, "GET").clone(),
            other => PyString::new(py, other),
        }
    }

    #[getter]
    fn path<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        PyString::from_bytes(py, self.inner().path_bytes())
    }

    #[getter]
    fn target<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        text(py, self.inner().target())
    }

    #[getter]
    fn host<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.inner().host().map(|host| text(py, host)).transpose()
    }

    #[getter]
    fn query<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        first_values(py, self.inner().query().map(|(name, value)| (name.into_owned(), value.into_owned())))
    }

    #[pyo3(signature = (name, /))]
    fn query_all(&self, name: &str) -> Vec<String> {
        self.inner().query().filter(|it| it.0 == name).map(|(_, value)| value.into_owned()).collect()
    }

    #[getter]
    fn headers(&self) -> Headers {
        Headers(self.0.clone())
    }

    #[getter]
    fn cookies<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        first_values(py, self.inner().cookies())
    }

    #[getter]
    fn body<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.inner().body())
    }

    #[getter]
    fn channel(&self) -> Channel {
        Channel(self.inner().channel().clone())
    }

    #[getter]
    fn is_upgrade(&self) -> bool {
        self.inner().is_upgrade()
    }

    #[getter]
    fn is_answered(&self) -> bool {
        self.inner().is_answered()
    }

    #[pyo3(signature = (status, body = None, headers = None, *, reason = None))]
    fn respond(
        &self,
        py: Python<'_>,
        status: i64,
        body: Option<&Bound<'_, PyAny>>,
        headers: Option<&Bound<'_, PyAny>>,
        reason: Option<&str>,
    ) -> PyResult<()> {
        let response = self.begin(py, status, headers, reason)?;
        let plain: Message<'_> = match body {
            Some(body) if let Ok(text) = body.cast_exact::<PyString>() => text.to_str()?.into(),
            Some(body) if let Ok(bytes) = body.cast_exact::<PyBytes>() => bytes.as_bytes().into(),
            _ => {
                let other = body_or_empty(body)?;
                return Thread::current().borrow_any(py, |cx| response.via_any(cx).send(&other)).or_raise(py);
            }
        };
        Thread::current().borrow_any(py, |cx| response.via_any(cx).send(plain)).or_raise(py)
    }

    #[pyo3(signature = (status, headers = None, *, reason = None))]
    fn start(
        &self,
        py: Python<'_>,
        status: i64,
        headers: Option<&Bound<'_, PyAny>>,
        reason: Option<&str>,
    ) -> PyResult<()> {
        self.begin(py, status, headers, reason)?.start().or_raise(py)
    }

    #[pyo3(signature = (piece, /))]
    fn write(&self, piece: &Bound<'_, PyAny>) -> PyResult<()> {
        self.inner().write(Outgoing::new(piece)?).or_raise(piece.py())
    }

    #[pyo3(signature = (piece, timeout = None))]
    fn send(&self, piece: &Bound<'_, PyAny>, timeout: Option<f64>) -> PyResult<()> {
        let request = self.inner();
        send_waiting(request.channel(), piece, timeout, |piece, slice| request.send(piece, slice))
    }

    #[pyo3(signature = (piece, /))]
    fn try_send(&self, piece: &Bound<'_, PyAny>) -> PyResult<bool> {
        if self.inner().is_writable() {
            return self.write(piece).map(|()| true);
        }
        self.inner().writable().map(|_| false).or_raise(piece.py())
    }

    #[pyo3(signature = (piece, /))]
    fn send_async<'py>(slf: &Bound<'py, Self>, piece: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        crate::asyncio::send(slf, piece)
    }

    #[getter]
    fn is_writable(&self) -> bool {
        self.inner().is_writable()
    }

    fn writable(&self, py: Python<'_>) -> PyResult<Promise> {
        self.inner().writable().map(Promise::new).or_raise(py)
    }

    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        self.inner().finish().or_raise(py)
    }

    fn switch_protocols(&self, headers: &Bound<'_, PyAny>, setup: Bound<'_, PyAny>) -> PyResult<()> {
        let (py, setup) = (headers.py(), set_up_with(Some(setup))?);
        self.begin(py, 101, Some(headers), None)?.switch_protocols(|pipeline, _| setup(pipeline)).or_raise(py)
    }

    fn __repr__(&self) -> String {
        format!("<Request {} {:?}>", self.inner().method(), self.inner().path())
    }
}
