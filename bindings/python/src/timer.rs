//! Timers, and their times in seconds.

use ferrule::Schedule;
use pyo3::prelude::*;

use crate::values::seconds;

#[pyclass(frozen, immutable_type, module = "ferrule")]
pub struct Timer(pub ferrule::Timer);

#[pymethods]
impl Timer {
    fn cancel(&self) -> bool {
        self.0.cancel()
    }
}

pub fn once(py: Python<'_>, delay: f64) -> PyResult<Schedule> {
    seconds(py, "delay", delay).map(Schedule::once)
}

pub fn every(py: Python<'_>, period: f64, delay: Option<f64>) -> PyResult<Schedule> {
    Ok(Schedule { period: Some(seconds(py, "period", period)?), ..once(py, delay.unwrap_or(period))? })
}
