//! The pool's figures, and leak tracking in terms of Python's frames.

use ferrule::buffer::{self, LeakTracking};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::errors::invalid;
use crate::interpreter::{attached, is_attached};
use crate::values::from_package;

const SHOWN_FRAMES: usize = 8;

const MODES: [(LeakTracking, &str); 3] =
    [(LeakTracking::Off, "off"), (LeakTracking::Sampled, "sampled"), (LeakTracking::Every, "every")];

#[pyfunction]
pub fn pool_stats(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    let stats = buffer::pool_stats();
    let figures = (stats.live_buffers, stats.live_bytes, stats.cached_bytes, stats.system_allocations);
    from_package(py, "_values", "PoolStats")?.call1(figures)
}

#[pyfunction]
pub fn trim_pool() {
    buffer::trim_pool();
}

#[pyfunction]
pub fn leak_tracking() -> Option<&'static str> {
    let current = buffer::leak_tracking();
    MODES.into_iter().find_map(|(mode, name)| (mode == current).then_some(name))
}

#[pyfunction]
pub fn set_leak_tracking(py: Python<'_>, mode: &str) -> PyResult<()> {
    let known = MODES.into_iter().find(|(_, name)| *name == mode);
    let (mode, _) =
        known.ok_or_else(|| invalid(py, format!("mode must be off, sampled or every, not {mode:?}")))?;
    buffer::set_leak_tracking(mode);
    Ok(())
}

#[pyfunction]
pub fn leak_report(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    let (report, site_class) = (buffer::leak_report(), from_package(py, "_values", "LeakSite")?);
    let sites = report.sites.iter().map(|site| site_class.call1((&site.frames, site.count, site.bytes)));
    from_package(py, "_values", "LeakReport")?
        .call1((sites.collect::<PyResult<Vec<_>>>()?, report.to_string()))
}

pub fn name_python_sites() {
    buffer::set_site_provider(|| is_attached().then(|| attached(|py| Ok(python_stack(py).ok())).ok()?)?);
}

fn python_stack(py: Python<'_>) -> PyResult<String> {
    // SAFETY: the thread is attached, and the result is a borrowed frame or null.
    let mut next = unsafe { Bound::from_borrowed_ptr_or_opt(py, ffi::PyEval_GetFrame().cast()) };
    let mut lines = Vec::new();
    while let Some(frame) = next.filter(|frame| !frame.is_none() && lines.len() < SHOWN_FRAMES) {
        let code = frame.getattr("f_code")?;
        let (function, file) = (code.getattr("co_name")?, code.getattr("co_filename")?);
        lines.push(format!("{function} at {file}:{}", frame.getattr("f_lineno")?));
        next = Some(frame.getattr("f_back")?);
    }
    Ok(lines.join("\n"))
}
