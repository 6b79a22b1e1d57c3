//! Parts of files, as something to write.

use std::path::PathBuf;

use ferrule::Object;
use pyo3::prelude::*;
use pyo3::types::PyInt;

use crate::errors::OrRaise;
use crate::interpreter::detached;
use crate::thread_exit::guard_thread;
use crate::values::{descriptor, unsigned};

#[pymodule]
pub mod files {
    #[pymodule_export]
    use super::FileRegion;
}

#[pyclass(frozen, immutable_type, module = "ferrule")]
pub struct FileRegion(pub ferrule::FileRegion);

#[pymethods]
impl FileRegion {
    #[new]
    #[pyo3(signature = (file, offset = 0, length = None))]
    fn new(
        file: &Bound<'_, PyAny>,
        #[pyo3(from_py_with = unsigned)] offset: u64,
        #[pyo3(from_py_with = unsigned)] length: Option<u64>,
    ) -> PyResult<Self> {
        guard_thread();
        let py = file.py();
        let region = if file.is_instance_of::<PyInt>() || file.hasattr("fileno")? {
            ferrule::FileRegion::from_descriptor(descriptor(file)?, offset, length)
        } else {
            let path: PathBuf = py.import("os")?.call_method1("fsdecode", (file,))?.extract()?;
            detached(py, || ferrule::FileRegion::open(&path)?.part(offset, length))
        };
        region.map(Self).or_raise(py)
    }

    #[pyo3(signature = (offset, length = None))]
    fn part(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = unsigned)] offset: u64,
        #[pyo3(from_py_with = unsigned)] length: Option<u64>,
    ) -> PyResult<Self> {
        self.0.part(offset, length).map(Self).or_raise(py)
    }

    fn __len__(&self) -> usize {
        self.0.len().try_into().unwrap_or(usize::MAX)
    }

    fn __repr__(&self) -> String {
        format!("<FileRegion of {} bytes>", self.0.len())
    }
}

pub fn to_python<'py>(py: Python<'py>, object: &Object) -> Option<PyResult<Bound<'py, PyAny>>> {
    Some(Bound::new(py, FileRegion(object.get().cloned()?)).map(Bound::into_any))
}

pub fn from_python(value: &Bound<'_, PyAny>) -> Option<Object> {
    Some(Object::new(value.cast_exact::<FileRegion>().ok()?.get().0.clone()))
}
