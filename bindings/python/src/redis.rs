//! Groups across nodes.

use std::time::{SystemTime, UNIX_EPOCH};

use ferrule::protocol::redis::{self as native, BridgeStats, Gap};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::{call_back, log_failure, plain_callback};
use crate::engine::Engine;
use crate::errors::{OrRaise, exception};
use crate::interpreter::in_python;
use crate::options::from_keywords;
use crate::promise::Promise;
use crate::tls;
use crate::values::{self, from_package};

#[pymodule]
pub mod redis {
    #[pymodule_export]
    use super::Bridge;
}

#[pyclass(frozen, immutable_type, module = "ferrule.redis")]
pub struct Bridge(native::Bridge);

fn to_gap<'py>(py: Python<'py>, gap: &Gap) -> PyResult<Bound<'py, PyAny>> {
    let seconds = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let Gap { began, ended, unsent, unconfirmed, error } = gap;
    let fields = (seconds(*began), ended.map(seconds), unsent, unconfirmed, exception(py, error)?);
    from_package(py, "redis", "Gap")?.call1(fields)
}

#[pymethods]
impl Bridge {
    #[new]
    #[pyo3(signature = (engine, url, *, tls = None, on_gap = None, **options))]
    fn new(
        py: Python<'_>,
        engine: &Engine,
        url: &str,
        tls: Option<&tls::Client>,
        on_gap: Option<Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let mut builder = native::Bridge::builder(url).or_raise(py)?.options(from_keywords(options)?);
        if let Some(client) = tls {
            builder = builder.tls(client.inner.clone()).or_raise(py)?;
        }
        if let Some(on_gap) = on_gap.map(|it| plain_callback("on_gap", it)).transpose()? {
            builder = builder.on_gap(move |gap| {
                log_failure("on_gap", in_python(|py| call_back(on_gap.bind(py), &[to_gap(py, gap)?])));
            });
        }
        builder.start(engine.0.next_loop()).map(Self).or_raise(py)
    }

    #[getter]
    fn address<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        values::address(py, self.0.address())
    }

    fn ready(&self, py: Python<'_>) -> PyResult<Promise> {
        self.0.ready().map(Promise::new).or_raise(py)
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let BridgeStats {
            is_connected,
            subscriptions,
            pending_bytes,
            published,
            received,
            unsent,
            unconfirmed,
            ignored,
            gaps,
        } = self.0.stats().or_raise(py)?;
        let figures = (
            is_connected,
            subscriptions,
            pending_bytes,
            published,
            received,
            unsent,
            unconfirmed,
            ignored,
            gaps,
        );
        from_package(py, "redis", "BridgeStats")?.call1(figures)
    }

    fn __repr__(&self) -> String {
        format!("<Bridge to Redis at {}>", self.0.address())
    }
}
