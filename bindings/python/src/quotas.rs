//! Limits that a set of channels shares.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::channel::Channel;
use crate::errors::OrRaise;
use crate::options::{QuotaOptions, from_keywords};
use crate::values::from_package;

#[pymodule]
pub mod quotas {
    #[pymodule_export]
    use super::{Quota, QuotaOptions};
}

#[pyclass(frozen, immutable_type, eq, hash, module = "ferrule")]
#[derive(PartialEq, Hash)]
pub struct Quota(pub ferrule::Quota);

#[pymethods]
impl Quota {
    #[new]
    #[pyo3(signature = (**limits))]
    fn new(py: Python<'_>, limits: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        ferrule::Quota::new(from_keywords(limits)?).map(Self).or_raise(py)
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn options(&self, py: Python<'_>) -> PyResult<QuotaOptions> {
        self.0.options().map(QuotaOptions).or_raise(py)
    }

    #[pyo3(signature = (**limits))]
    fn set_options(&self, py: Python<'_>, limits: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
        self.0.set_options(from_keywords(limits)?).or_raise(py)
    }

    #[pyo3(signature = (channel, /))]
    fn add(&self, py: Python<'_>, channel: &Channel) -> PyResult<()> {
        self.0.add(&channel.0).or_raise(py)
    }

    #[pyo3(signature = (channel, /))]
    fn remove(&self, py: Python<'_>, channel: &Channel) -> PyResult<bool> {
        self.0.remove(&channel.0).or_raise(py)
    }

    #[getter]
    fn channels(&self, py: Python<'_>) -> PyResult<Vec<Channel>> {
        Ok(self.0.channels().or_raise(py)?.into_iter().map(Channel).collect())
    }

    fn usage<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let it = self.0.usage().or_raise(py)?;
        let figures = (
            it.connections,
            it.buffered_bytes,
            it.work,
            it.refused,
            it.messages,
            it.read_bytes,
            it.written_bytes,
        );
        from_package(py, "_values", "QuotaUsage")?.call1(figures)
    }

    fn __repr__(&self) -> String {
        format!("<{:?}, connections={}>", self.0, self.0.usage().unwrap_or_default().connections)
    }
}
