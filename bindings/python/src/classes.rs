//! Completes the module's classes, which Python code cannot change.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

/// Lets `import` find the modules inside `module`, which have no files of their own.
pub fn publish_submodules(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let modules = module.py().import("sys")?.getattr("modules")?;
    let mut inner = module.dict().iter().filter(|(_, member)| member.is_instance_of::<PyModule>());
    inner.try_for_each(|(name, member)| modules.set_item(format!("ferrule._native.{name}"), member))
}

/// Only for use while the module is being imported.
pub fn add_member(class: &Bound<'_, PyType>, name: &str, member: Bound<'_, PyAny>) -> PyResult<()> {
    // SAFETY: a heap type has its members in `tp_dict`, and its caches are reset after the change.
    unsafe {
        let members = Bound::from_borrowed_ptr(class.py(), (*class.as_type_ptr()).tp_dict);
        members.cast_into::<PyDict>()?.set_item(name, member)?;
        ffi::PyType_Modified(class.as_type_ptr());
    }
    Ok(())
}
