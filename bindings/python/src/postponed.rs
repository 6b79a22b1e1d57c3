//! A write that a handler holds back.

use ferrule::PostponedHandle;
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;

use crate::errors::{OrRaise, from_exception};

#[pyclass(frozen, immutable_type, module = "ferrule")]
pub struct Postponed(pub PostponedHandle);

#[pymethods]
impl Postponed {
    #[pyo3(signature = (error, /))]
    fn fail(&self, error: &Bound<'_, PyBaseException>) -> PyResult<bool> {
        self.0.fail(from_exception(error)).or_raise(error.py())
    }
}
